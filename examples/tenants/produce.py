"""Two tenants' orders, from producers that stamp each retry with the time at which they send it."""

import os
import time

from headrace.connectors.kafka.send import Sender
from headrace.core import Document

MINUTE = 60_000
# The tenant, the item, the attempt, and how many minutes ago it was sent.
ORDERS = [
    ("north", "rope", 1, 180),
    ("north", "rope", 2, 179),  # A retry.
    ("south", "rope", 1, 178),  # The same order, of another tenant.
    ("south", "tar", 1, 177),
    ("south", "rope", 2, 176),  # A retry.
    ("north", "rope", 3, 150),  # A late retry, within the hour.
    ("north", "rope", 1, 5),  # Ordered again, hours later.
]

topic = f"{os.environ.get('JOB', 'orders')}.raw"
now = int(time.time() * 1000)
with Sender(topic, os.environ.get("KAFKA_BROKERS", "127.0.0.1:9092"), partitions=2) as sender:
    for tenant, item, attempt, minutes in ORDERS:
        sent_at = now - minutes * MINUTE
        order = {"item": item, "sent_at": sent_at, "delivery": {"attempt": attempt}}
        headers = [("tenant", tenant.encode())]
        sender.send(Document(order, key=tenant.encode(), headers=headers, timestamp=sent_at))
print(f"Sent {sender.sent.records} orders to {topic}")
