"""The application to be replaced. Like most, it writes first and commits its offsets now and then,
so when it stops it has written more than it has committed."""

import json
import os
import signal
import threading
from pathlib import Path

from confluent_kafka import Consumer, Producer

name = os.environ.get("JOB", "articles")
cluster = {"bootstrap.servers": os.environ.get("KAFKA_BROKERS", "127.0.0.1:9092")}
own = {"group.id": f"{name}-copier", "auto.offset.reset": "earliest", "enable.auto.commit": False}
consumer, producer, stop = Consumer(cluster | own), Producer(cluster), threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())
consumer.subscribe([f"{name}.raw"])

while not stop.is_set():
    message = consumer.poll(0.1)
    if message is None or message.error():
        continue
    article = json.loads(message.value()) | {"copied_by": "the old consumer"}
    producer.produce(f"{name}.clean", json.dumps(article))
    producer.flush()
    if message.offset() % 4 == 3:
        consumer.commit(message, asynchronous=False)
    Path(f"copied-{message.offset()}").touch()
consumer.close()
