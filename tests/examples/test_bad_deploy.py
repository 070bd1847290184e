import json
import re

from confluent_kafka.admin import ConfigResource

from tests.examples.on_kafka import run_example


def test_every_order_ends_at_its_latest_version_with_the_right_amount(kafka):
    said = run_example("bad-deploy", kafka)
    assert re.findall(r"(\d) orders, (\d) with the wrong", said) == [("5", "2"), ("8", "0")]
    assert re.findall(r"2 dead letters in .*, (\d) not redriven", said) == ["2", "0"]
    letters = ConfigResource("topic", kafka.dead)
    assert kafka.admin.describe_configs([letters])[letters].result()["retention.ms"].value == "-1"
    written = {}
    for message in kafka.messages(f"{kafka.name}.priced"):
        written.setdefault(message.key().decode(), []).append(json.loads(message.value())["cents"])
    assert written == {
        "a": [500],
        "b": [820],
        "c": [1998, 1999],
        "d": [1250, 1250],
        "e": [725, 725],
        "f": [434, 410],
        "g": [300],
        "h": [115],
    }
