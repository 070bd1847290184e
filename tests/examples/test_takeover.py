import re

from tests.examples.on_kafka import run_example


def test_the_job_goes_on_where_the_old_consumer_stopped(kafka):
    said = run_example("takeover", kafka)
    assert f"the consumer group {kafka.name}-copier has live members" in said
    assert re.findall(r"offset (\d+), lag (\d+)", said) == [("4", "5"), ("9", "0")]
    written = [(doc["title"], "copied_by" in doc) for doc in kafka.read(f"{kafka.name}.clean")]
    old = [(title, True) for title in ("Weirs", "Mills", "Sluices", "Locks", "Dams", "Fords")]
    assert sorted(written) == sorted([*old, ("Canals", False), ("Wells", False)])
