"""Teaches a job the fingerprints of documents that were delivered without it."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from headrace.connectors.context import Context
from headrace.connectors.file.reading.options import Options
from headrace.connectors.file.source import FileSource
from headrace.connectors.kafka.scan import held, scan
from headrace.connectors.kafka.source import KafkaSource
from headrace.core import settings_file
from headrace.core.batch import Batch
from headrace.core.errors import ConfigError, SourceError
from headrace.core.identity import SHARDS, SIZE, Dedup, keys_from
from headrace.dataflows.job import Job
from headrace.dataflows.owner import Owner
from headrace.dataflows.repair import access
from headrace.dataflows.trial.samples import options_for
from headrace.operators.deduplicator import Deduplicator, as_bytes, as_words, row_width
from headrace.operators.fingerprinter import Fingerprinter
from headrace.operators.matcher import Matcher
from headrace.operators.versions import version_identities
from headrace.state import entries
from headrace.state.fingerprints import SAVE_BYTES, SAVE_ROWS, Fingerprints
from headrace.state.index import Index
from headrace.state.kafka.cluster import Cluster
from headrace.state.ledger import Commit
from headrace.state.lock import lock_folder
from headrace.state.receipts import Receipts
from headrace.state.signatures import ORDER, Signatures, signed_width
from headrace.state.sorted_run import WORD, Rows

_ROWS_AT_ONCE = 100_000
_LAST = 2**64 - 1


@dataclass(frozen=True)
class Seeds:
    """Where the documents are. Files are read before topics, and a key's last record counts."""

    files: Sequence[str] = ()
    topics: Sequence[str] = ()
    file_format: str | None = None
    key: str | None = None
    """The field that gives a file's records their `$key`."""
    as_topic: str | None = None
    """What `$topic` is taken to be. The job's source topic, if it has only one."""


@dataclass
class Seeded:
    read: int = 0
    learned: int = 0
    """Fingerprints, or in key mode keys."""
    known: int = 0
    """Those that the job had already."""
    invalid: int = 0
    """Records that are not JSON objects."""
    no_content: int = 0
    first_invalid: str | None = None


def open_seeds(job: Job, seeds: Seeds) -> Iterator[Batch]:
    """Checks all that can be checked at once; the batches are read as they are asked for."""
    dedup = access.dedup_of(job)
    if not (seeds.files or seeds.topics):
        raise ConfigError("name files, or a --topic")
    context = job.connect()[0]
    envelope = set(access.envelope(dedup))
    source_topics = job.source.topics if isinstance(job.source, KafkaSource) else []
    as_topic = seeds.as_topic or (source_topics[0] if len(source_topics) == 1 else None)
    if source_topics:
        lacking = envelope - {"$topic", seeds.key and "$key"}
        if seeds.files and lacking:
            fix = "Name its field with --key." if "$key" in lacking else "Seed from a topic."
            raise ConfigError(f"dedup compares {max(lacking)}, which files do not have. {fix}")
        is_foreign = seeds.files or set(seeds.topics) - set(source_topics)
        if "$topic" in envelope and is_foreign and not as_topic:
            raise ConfigError("dedup compares $topic. Say with --as-topic which these stand for.")

    streams: list[Iterable[Batch]] = []
    for path in seeds.files:
        source = _file_source(job, path, seeds.file_format)
        streams.append(_keyed(source.batches(context.max_record_bytes), seeds.key))
    for topic in seeds.topics:
        batches = _from_topic(job, context, topic)
        decode = job.source.decoder(context) if topic in source_topics else None
        streams.append(map(decode, batches) if decode else batches)
    return _renamed(chain.from_iterable(streams), as_topic)


def seed(job: Job, batches: Iterable[Batch]) -> Seeded:
    """Takes the job over as a run does. Nothing is learned unless all the batches can be read,
    and to repeat it after a crash is safe."""
    dedup = access.dedup_of(job)
    seeded, width, scratch = Seeded(), row_width(dedup), job.state_folder / "seed"
    with lock_folder(job.state_folder), closing(Owner(job)) as owner:
        owner.look()
        try:
            # Gathered first, or a crash could leave a key at one of its earlier contents.
            gathered, signed = Index(scratch, width), Index(scratch / "near", signed_width(dedup))
            gathered.clear()
            signed.clear()
            _gather(job, batches, gathered, signed, seeded)
            ledger, stored, made_for = owner.hold()
            place = job.state_folder, range(SHARDS), width
            own = Fingerprints(ledger, stored, made_for, *place, Receipts(seeded=True))
            has_run = entries.total(stored).read > 0
            for rows in _in_pieces(gathered):
                new, commit = _news(rows, own, dedup, has_run), Commit()
                own.add(new, commit, None)
                if commit.packs or commit.entries:
                    ledger.commit(commit)
                seeded.learned += len(new)
                seeded.known += len(rows) - len(new)
            if dedup.near:
                kept = Signatures(ledger, stored, made_for, job.state_folder, dedup)
                for rows in _in_pieces(signed):
                    kept.add(_new_signatures(rows, kept, own, dedup), commit := Commit(), None)
                    if commit.packs or commit.entries:
                        ledger.commit(commit)
                kept.close()
            own.close()
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return seeded


def _file_source(job: Job, path: str, file_format: str | None) -> FileSource:
    """One that could be the job's own is read as the job would, or its cells would differ."""
    settings: dict[str, object] = {"path": path}
    if isinstance(job.source, FileSource) and options_for(path, job.source) is job.source:
        settings |= job.source.model_dump(include=set(Options.model_fields), exclude_unset=True)
    return settings_file.validate(
        FileSource, settings | ({"format": file_format} if file_format else {})
    )


def _from_topic(job: Job, context: Context, topic: str) -> Iterator[Batch]:
    if not job.kafka:
        raise ConfigError("to seed from a topic, add `kafka: {brokers: ...}` to the job")
    settings_file.validate(KafkaSource, {"topics": topic})
    context.cluster = context.cluster or Cluster(job.kafka, job.name)
    if (offsets := held(context.kafka, topic)) is None:
        raise SourceError(f"the topic {topic} does not exist")
    return scan(context, topic, offsets)


def _keyed(batches: Iterable[Batch], field: str | None) -> Iterator[Batch]:
    for batch in batches:
        batch.keys = keys_from(batch, field) if field else batch.keys
        yield batch


def _renamed(batches: Iterable[Batch], topic: str | None) -> Iterator[Batch]:
    for batch in batches:
        batch.topic = topic or batch.topic
        yield batch


def _gather(job: Job, batches: Iterable[Batch], into: Index, signed: Index, seeded: Seeded) -> None:
    """Judges the records as the job would if it delivered them."""
    fingerprinter = Fingerprinter(job.dedup, int(job.max_record_size))
    dedup = Deduplicator(job.dedup, into.find)
    matcher = Matcher(job.dedup, dedup) if job.dedup and job.dedup.near else None
    # Where a row is a bare fingerprint, the index drops the copies by itself.
    is_bare = dedup.is_bare and not matcher
    for whole in batches:
        bare: list[bytes] = []
        for marked in fingerprinter.mark_slices(whole):
            batch, identities = marked.batch, marked.marks.identities
            seeded.read += len(batch.offsets)
            seeded.no_content += len(marked.marks.no_content)
            if is_bare and not batch.faults and all(identities):
                bare += filter(None, identities)
                continue
            candidates = dedup.candidates(marked.marks, batch.timestamps)
            dedup.load(candidates)
            for index, offset in enumerate(batch.offsets):
                is_broken = marked.docs[index] is None and batch.values[index] is not None
                if is_broken or offset in batch.faults:
                    seeded.invalid += 1
                    seeded.first_invalid = seeded.first_invalid or f"{batch.split} at {offset}"
                elif not dedup.is_copy(candidates, index):
                    dedup.remember(candidates, index)
                    if matcher:
                        matcher.remember(candidates, index)
        _keep(into, as_words(bare))
        _keep(into, dedup.take())
        if matcher:
            _keep(signed, matcher.take())


def _keep(index: Index, rows: Rows) -> None:
    index.add(rows)
    if index.unsaved >= min(SAVE_ROWS, SAVE_BYTES // (index.width * WORD.itemsize)):
        index.save(b"")
        while index.tidy(None):
            pass


def _in_pieces(index: Index) -> Iterator[Rows]:
    pieces = index.count_between(0, _LAST) // _ROWS_AT_ONCE + 1
    for first, stop in pairwise(2**64 * piece // pieces for piece in range(pieces + 1)):
        yield index.between(first, stop - 1, None)


def _new_signatures(rows: Rows, kept: Signatures, own: Fingerprints, dedup: Dedup) -> Rows:
    """Those that the job lacks, or whose fingerprint has just got another content or time."""
    wanted = np.ascontiguousarray(rows[:, :2])
    had, now = ({r.tobytes()[:SIZE]: r.tolist() for r in s.find(wanted)} for s in (kept, own))
    contents = slice(ORDER + 1, ORDER + 3) if dedup.key else slice(0)
    is_new = np.ones(len(rows), bool)
    for index, identity in enumerate(as_bytes(wanted)):
        if old := had.get(identity):
            row, exact = rows[index].tolist(), now[identity]
            is_changed = dedup.key and old[contents] != row[contents] == exact[2:4]
            is_new[index] = bool(is_changed or (dedup.ttl and old[-1] < row[-1] == exact[-1]))
    return rows[is_new]


def _news(rows: Rows, own: Fingerprints, dedup: Dedup, has_run: bool) -> Rows:
    """The rows to write. What the job has itself delivered under a key is never replaced."""

    def fetch(identities: list[bytes]) -> dict[bytes, list[int]]:
        found = own.find(np.frombuffer(b"".join(identities), WORD).reshape(-1, 2))
        return dict(zip(as_bytes(found[:, :2]), found.tolist(), strict=True))

    identities = as_bytes(rows[:, :2])
    if not (known := fetch(identities)):
        return rows
    versions = version_identities(identities) if dedup.key else []
    met = fetch([version for version in versions if version])
    is_new = np.ones(len(rows), bool)
    for index, identity in enumerate(identities):
        if (old := known.get(identity)) is None:
            continue
        row = rows[index].tolist()
        if not dedup.key or old[2:4] == row[2:4]:
            is_new[index] = dedup.ttl is not None and row[-1] - old[-1] >= dedup.ttl * 1000
        elif versions[index] in met:
            is_new[index] = False
        elif has_run:
            # Either may be the later. With the key cleared, its next record is delivered.
            rows[index, 2:4] = np.frombuffer(os.urandom(SIZE), WORD)
    return rows[is_new]
