"""Stands in for a crawler: `python crawl.py first`, and later `python crawl.py second`."""

import os
import sys
import time

from headrace.connectors.kafka.send import Sender

WEIRS = [
    "A weir is a low wall across a river. It raises the water behind it, so that a part of the "
    "flow can be led away along a channel.",
    "Salmon cannot leap a high wall, so a ladder of small pools is built beside it. The fish "
    "rest in each one on their way upstream to spawn in autumn.",
    "Silt and gravel settle in the still water. Every few years the owner has to dredge the bed, "
    "or open a gate and let a flood carry it all away.",
]
TURBINES = [
    "A Pelton wheel is driven by jets that strike cups around its rim. It suits mountain sites, "
    "where a small stream falls a very long way through a steel pipe.",
    "The bearings need fresh grease every month. If they grow hot or begin to rumble, stop the "
    "machine at once and replace them before the shaft is scored.",
]
EELS = ["Eels hatch in the Sargasso Sea and drift across the ocean to the rivers of Europe."]
OPEN, CLOSED = ["The mill is open daily from ten."], ["The mill is closed for repairs."]

CRAWLS = {
    "first": [("weirs", WEIRS), ("turbines", TURBINES), ("eels", EELS), ("visit", OPEN)],
    "second": [
        ("weirs", WEIRS[:1]),  # It has shrunk.
        ("turbines", TURBINES),  # It has not changed.
        ("eels", None),  # It is gone.
        ("visit", CLOSED),  # It changes,
        ("visit", OPEN),  # and changes back.
    ],
}

topic = f"{os.environ.get('JOB', 'crawler')}.pages"
with Sender(topic, os.environ.get("KAFKA_BROKERS", "127.0.0.1:9092")) as sender:
    for name, paragraphs in CRAWLS[sys.argv[1]]:
        url = f"https://example.org/{name}"
        if paragraphs is None:
            sender.send(None, key=url)  # A tombstone.
        else:
            html = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
            page = {"url": url, "title": name.title(), "html": html, "fetched_at": time.time()}
            sender.send(page, key=url)
