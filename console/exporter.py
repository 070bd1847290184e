"""Gives the metrics to Prometheus's client."""

from collections.abc import Callable, Iterator
from itertools import accumulate

from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from headrace.console.metrics import METRICS, Definition
from headrace.console.snapshot import Snapshot
from headrace.operators.measures import BUCKETS


class Exporter(Collector):
    def __init__(self, take: Callable[[], Snapshot]) -> None:
        self._take = take

    def collect(self) -> Iterator[Metric]:
        snapshot = self._take()
        for definitions in METRICS.values():
            yield from (_family(definition, snapshot) for definition in definitions)


def _family(definition: Definition, snapshot: Snapshot) -> Metric:
    family = Metric(f"headrace_{definition.name}", definition.meaning, definition.kind)
    name, found = definition.full_name, definition.read(snapshot)
    for key, value in found.items() if definition.labels else [((), found)]:
        texts = map(str, key if isinstance(key, tuple) else [key])
        labels = dict(zip(definition.labels, texts, strict=True))
        if definition.kind == "histogram":
            bounds = map(floatToGoString, (*BUCKETS, float("inf")))
            for bound, count in zip(bounds, accumulate(value.counts), strict=True):
                family.add_sample(f"{name}_bucket", labels | {"le": bound}, count)
            value = sum(value.counts), value.sum
        if isinstance(value, tuple):
            family.add_sample(f"{name}_count", labels, value[0])
            family.add_sample(f"{name}_sum", labels, value[1])
        elif value is not None:
            family.add_sample(name, labels, float(value))
    return family
