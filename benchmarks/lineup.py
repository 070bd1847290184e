"""Who runs, and what Headrace should reach beside them."""

from benchmarks.contender import Contender
from benchmarks.ours import Headrace
from benchmarks.remembering import Remembering
from benchmarks.report import Target
from benchmarks.rivals import CopyLoop, KafkaStreams, PlainBytewax, QuixStreams

_OURS = [Headrace(workers=1), Headrace(workers=2)]
_PEERS = [(CopyLoop(), 0.7), (KafkaStreams(), 2), (QuixStreams(), 6), (PlainBytewax(), 10)]
_REMEMBERING = Remembering(millions=50)

CONTENDERS: list[Contender] = [*_OURS, _REMEMBERING, *(peer for peer, _ in _PEERS)]
TARGETS = [Target(ours.name, peer.name, ratio) for ours in _OURS for peer, ratio in _PEERS]
TARGETS.append(Target(_REMEMBERING.name, _OURS[0].name, 0.8))
CHARTED = {
    "headrace-1": "Headrace, 1 worker",
    "headrace-2": "Headrace, 2 workers",
    "kafka-streams": "Kafka Streams",
    "quix-streams": "Quix Streams",
    "bytewax": "Plain bytewax",
}
