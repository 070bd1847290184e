"""The job's consumer group. No consumer joins it: its offsets are there for lag tools.

A run avoids the admin client's requests to a group's coordinator: when one times out, librdkafka
may abort the process.
"""

from collections.abc import Iterable, Mapping

from confluent_kafka import ConsumerGroupState, KafkaError, KafkaException, TopicPartition

from headrace.core.errors import SourceError
from headrace.state.kafka.cluster import TIMEOUT, Cluster, Partition, answers, asking, patiently

_UNUSED = (ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD)


def require_no_members(cluster: Cluster) -> None:
    with asking("list the consumer groups"):
        groups = cluster.admin.list_consumer_groups(request_timeout=TIMEOUT).result().valid
    if any(group.group_id == cluster.group and group.state not in _UNUSED for group in groups):
        raise SourceError(
            f"the consumer group {cluster.group} has live members. Stop them to take the group "
            "over, or name another in kafka.group. One that was killed counts until its session "
            "times out, commonly after 45 s."
        )


def committed(cluster: Cluster, partitions: Iterable[Partition]) -> dict[Partition, int]:
    wanted = [TopicPartition(*partition) for partition in partitions]
    with asking(f"read the offsets of the group {cluster.group}"):
        found = patiently(lambda: _checked(cluster.committer.committed(wanted, TIMEOUT)))
    return {(p.topic, p.partition): p.offset for p in found if p.offset >= 0}


def commit(cluster: Cluster, offsets: Mapping[Partition, int]) -> None:
    places = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
    with asking(f"commit the offsets of the group {cluster.group}"):
        try:
            patiently(
                lambda: _checked(cluster.committer.commit(offsets=places, asynchronous=False))
            )
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_MEMBER_ID:
                raise
            raise SourceError(
                f"another consumer has joined the group {cluster.group}, and reads the job's "
                "records too. Stop it: until then the group's offsets are not the job's, and the "
                "job cannot restart."
            ) from error


def delete(cluster: Cluster) -> None:
    with asking(f"delete the group {cluster.group}"):
        try:
            patiently(lambda: answers(cluster.admin.delete_consumer_groups([cluster.group])))
        except KafkaException as error:
            if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise


def _checked(partitions: list[TopicPartition]) -> list[TopicPartition]:
    for partition in partitions:
        if partition.error:
            raise KafkaException(partition.error)
    return partitions
