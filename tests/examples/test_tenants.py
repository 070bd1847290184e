import json

from tests.examples.on_kafka import run_example


def test_each_order_is_delivered_once_for_its_tenant(kafka):
    said = run_example("tenants", kafka)
    delivered = [
        (dict(message.headers())["tenant"], json.loads(message.value()))
        for message in kafka.messages(f"{kafka.name}.clean")
    ]
    assert sorted((tenant, order["item"]) for tenant, order in delivered) == [
        (b"north", "rope"),
        (b"north", "rope"),
        (b"south", "rope"),
        (b"south", "tar"),
    ]
    assert all(order["sent_at"] and order["delivery"] == {"attempt": 1} for _, order in delivered)
    dropped = [json.loads(line)["document"] for line in said.splitlines() if line.startswith("{")]
    assert sorted(order["delivery"]["attempt"] for order in dropped) == [2, 2, 3]
