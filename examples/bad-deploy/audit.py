"""Reads the output as a consumer would, and holds each order's latest cents against its price."""

import json
import re
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

brokers, topic = sys.argv[1:]
consumer = Consumer(
    {
        "bootstrap.servers": brokers,
        "group.id": f"{topic}.audit",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 10,
    }
)
unread = set(consumer.list_topics(topic, timeout=15).topics[topic].partitions)
consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
orders = {}
while unread:
    if (message := consumer.poll(15)) is None:
        sys.exit(f"{topic} does not answer")
    if message.error():
        unread.discard(message.partition())
    else:
        orders[message.key().decode()] = json.loads(message.value())
consumer.close()

due = {key: int(re.sub(r"\D", "", order["price"])) for key, order in orders.items()}
wrong = [key for key, order in orders.items() if order["cents"] != due[key]]
print(f"{len(orders)} orders, {len(wrong)} with the wrong amount", *sorted(wrong))
