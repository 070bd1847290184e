"""`type: kafka` as a source: where each partition resumes."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Annotated, ClassVar, Literal, get_args

from confluent_kafka.admin import OffsetSpec, TopicDescription
from pydantic import BeforeValidator, Field, PlainValidator

from headrace.connectors.context import Context
from headrace.connectors.kafka import group
from headrace.connectors.kafka.formats.settings import Format
from headrace.connectors.kafka.reader import KafkaReader
from headrace.connectors.source import Reader, Shape, Source, Split
from headrace.core.batch import Batch
from headrace.core.errors import SourceError
from headrace.core.settings import as_list, suggest
from headrace.state.entries import Position, Progress, SplitEntry
from headrace.state.kafka.cluster import Cluster, Partition
from headrace.state.kafka.settings import TopicName

_AHEAD = "message.timestamp.after.max.ms"
_Start = Literal["committed", "earliest", "latest"]
_STARTS = get_args(_Start)


def _read_start(given: object) -> str | datetime:
    if isinstance(given, str) and given in _STARTS:
        return given
    try:
        time = datetime.fromisoformat(given.isoformat() if isinstance(given, date) else given)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        fix = f"{suggest(given, _STARTS)} Or give a time, such as 2026-03-01T08:00:00Z."
        raise ValueError(f"{given!r} is no place to start. {fix}") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class KafkaSource(Source, Format):
    """Reads the committed records of Kafka topics."""

    uses_kafka: ClassVar[bool] = True
    unit: ClassVar[str] = "offsets"

    topics: Annotated[list[TopicName], BeforeValidator(as_list), Field(min_length=1)]
    """One or more. They must exist."""
    start: Annotated[
        str | datetime, PlainValidator(_read_start, json_schema_input_type=_Start | datetime)
    ] = "committed"
    """Where to begin a topic that the job has not read before: `committed` (the group's offsets,
    else the earliest), `earliest`, `latest`, or a time such as `2026-03-01T08:00:00Z`. A time
    without a zone is UTC."""
    on_offset_lost: Literal["fail", "earliest"] = "fail"
    """If Kafka has deleted unread records: end the run, or report the gap and go on."""

    def plan(self, context: Context, progress: Progress) -> list[Split]:
        cluster = context.kafka
        group.require_no_members(cluster)
        return [
            s for topic in self._describe(cluster) for s in self._plan(context, topic, progress)
        ]

    def open(
        self, context: Context, splits: Sequence[Split], worker: int, workers: int, drain: bool
    ) -> Reader:
        return KafkaReader(context.kafka, splits[worker::workers], drain)

    def decoder(self, context: Context) -> Callable[[Batch], Batch] | None:
        return self.make_decoder()

    def check(self, context: Context) -> None:
        self.probe_registry()

    def shape(self, context: Context) -> Shape:
        cluster = context.kafka
        partitions = max(len(topic.partitions) for topic in self._describe(cluster))
        configs = list(map(cluster.configs, self.topics))
        ahead = [config[_AHEAD] for config in configs if _AHEAD in config]
        return Shape(
            partitions,
            max(int(config["max.message.bytes"]) for config in configs),
            {_AHEAD: max(ahead, key=int)} if ahead else {},
        )

    def has_changed(self, context: Context, splits: Sequence[Split]) -> bool:
        planned = {(split.name, split.entry.note["topic_id"]) for split in splits}
        try:
            topics = self._describe(context.kafka)
        except SourceError:
            return True
        now = {(f"{t.name}/{p.id}", str(t.topic_id)) for t in topics for p in t.partitions}
        return now != planned

    def publish(self, context: Context, splits: Sequence[Split], at: Mapping[str, int]) -> None:
        group.commit(context.kafka, {(s.topic, s.partition or 0): at[s.name] for s in splits})

    def forget(self, context: Context) -> None:
        group.require_no_members(context.kafka)
        group.delete(context.kafka)

    def _plan(self, context: Context, topic: TopicDescription, progress: Progress) -> list[Split]:
        cluster, splits = context.kafka, []
        places = [(topic.name, number) for number in range(len(topic.partitions))]
        lows = cluster.offsets(places, OffsetSpec.earliest())
        ends = cluster.offsets(places, OffsetSpec.latest())
        highs = cluster.offsets(places, OffsetSpec.latest(), committed=False)
        # A partition that was added later is read whole, whatever `start` says.
        is_new = f"{topic.name}/0" not in progress.splits
        chosen = self._first_offsets(cluster, lows, ends) if is_new else {}
        starts = lows | chosen if is_new else {}
        for place in places:
            split = _resume(topic, place[1], starts.get(place, 0), ends[place], progress)
            if split.name in progress.splits and min(progress.admitted(split.name)) >= lows[place]:
                # What has gone before that was settled, or was pending and becomes a letter.
                start = max(split.resume.position, lows[place])
                split.resume = Position(start, start)
            splits.append(self._within_log(split, str(topic.topic_id), lows[place], highs[place]))
        if is_new and not chosen and cluster.group != context.name:
            splits[0].warning = (
                f"the group {cluster.group} has no offsets for {topic.name}, so the job begins at "
                "the earliest. If it should take over from a consumer, check kafka.group."
            )
        return splits

    def _describe(self, cluster: Cluster) -> list[TopicDescription]:
        found = []
        for name in dict.fromkeys(self.topics):
            if (topic := cluster.describe(name)) is None:
                others = cluster.topic_names()
                hint = suggest(name, others) if others else ""
                hint = hint if hint.startswith("Did") else "Create it, or `headrace send` to it."
                raise SourceError(f"the source topic {name} does not exist. {hint}")
            found.append(topic)
        return found

    def _first_offsets(
        self, cluster: Cluster, lows: dict[Partition, int], ends: dict[Partition, int]
    ) -> dict[Partition, int]:
        if isinstance(self.start, datetime):
            time = OffsetSpec.for_timestamp(max(int(self.start.timestamp() * 1000), 0))
            return ends | {
                place: at for place, at in cluster.offsets(lows, time).items() if at >= 0
            }
        if self.start == "committed":
            return group.committed(cluster, lows)
        return ends if self.start == "latest" else lows

    def _within_log(self, split: Split, topic_id: str, low: int, high: int) -> Split:
        """Refuses a position that the partition no longer has, or moves it and reports the gap."""
        position, where = split.resume.position, f"{split.topic} partition {split.partition}"
        if split.entry.note["topic_id"] != topic_id:
            fault = f"the topic {split.topic} has been deleted and created again"
        elif position > high:
            fault = f"{where} ends at offset {high:,}, before the job's position {position:,}"
        elif position < low:
            gap = f"{low - position:,} offsets ({position:,} to {low - 1:,})"
            fault = f"{where} lost {gap} before the job had read them"
        else:
            return split
        if self.on_offset_lost == "fail":
            fix = "To go on from the earliest offset, set `on_offset_lost: earliest` in the source."
            raise SourceError(f"{fault}. {fix}")

        same_log = split.entry.note["topic_id"] == topic_id and position < low
        lost = split.entry.lost + (low - position if same_log else 0)
        split.entry = SplitEntry(low, {"topic_id": topic_id}, lost)
        # Shards that had got past the gap keep their positions.
        split.resume, split.anew = Position(low, low), not same_log
        split.warning = f"{fault}; {where} goes on from offset {low:,}"
        return split


def _resume(
    topic: TopicDescription, partition: int, start: int, end: int, progress: Progress
) -> Split:
    name = f"{topic.name}/{partition}"
    if entry := progress.splits.get(name):
        start = progress.lowest(name).position
    else:
        entry = SplitEntry(start, {"topic_id": str(topic.topic_id)})
    return Split(name, topic.name, partition, entry, Position(start, start), end)
