"""The group's offset and lag, asked of Kafka as any lag tool asks."""

import os
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

name = os.environ.get("JOB", "articles")
brokers = os.environ.get("KAFKA_BROKERS", "127.0.0.1:9092")
with closing(Consumer({"bootstrap.servers": brokers, "group.id": f"{name}-copier"})) as consumer:
    (place,) = consumer.committed([TopicPartition(f"{name}.raw", 0)], 30)
    _, end = consumer.get_watermark_offsets(place, 30)
print(f"offset {place.offset}, lag {end - place.offset}")
