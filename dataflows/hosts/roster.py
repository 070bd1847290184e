"""The hosts of a job, and which of them this is."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from headrace.core.errors import ConfigError
from headrace.core.identity import SHARDS
from headrace.dataflows.job import Job

Address = tuple[str, int]


@dataclass(frozen=True)
class Roster:
    addresses: list[Address]
    index: int

    @classmethod
    def of(cls, hosts: Sequence[str], index: int | None) -> Self:
        """Without `index`, this is the one host whose address can be listened on here."""
        addresses = list(map(_parse, hosts))
        if len(set(addresses)) < len(addresses):
            raise ConfigError("--hosts names an address twice")
        if index is None:
            own = [n for n, (host, _) in enumerate(addresses) if _is_local(host)]
            if len(own) != 1:
                found = f"{len(own) or 'none'} of the addresses in --hosts"
                raise ConfigError(f"this machine has {found}. Say which it is with --host-index.")
            index = own[0]
        if not 0 <= index < len(addresses):
            raise ConfigError(f"--host-index should be 0 to {len(addresses) - 1}")
        return cls(addresses, index)

    def check(self, job: Job, workers: int) -> None:
        job.check_workers(workers * len(self.addresses))
        if not job.source.uses_kafka or any(output.is_local for output in job.outputs):
            raise ConfigError(
                "a job on several hosts reads Kafka and writes to Kafka or an index: "
                "files belong to one host"
            )

    def name(self, index: int) -> str:
        return "{}:{}".format(*self.addresses[index])

    def worker_addresses(self, index: int, workers: int) -> list[str]:
        """The ports that follow the host's own, so that a firewall can name them."""
        host, port = self.addresses[index]
        return [f"{host}:{port + number}" for number in range(1, workers + 1)]


def _parse(given: str) -> Address:
    host, _, port = given.strip().rpartition(":")
    if not host or ":" in host or not port.isdecimal() or not 0 < int(port) < 65536 - SHARDS:
        raise ConfigError(f"--hosts takes names or IPv4 addresses as HOST:PORT, not {given!r}")
    if host == "0.0.0.0":
        raise ConfigError("--hosts needs the addresses by which the hosts reach each other")
    return host, int(port)


def _is_local(host: str) -> bool:
    try:
        socket.create_server((host, 0)).close()
    except OSError:
        return False
    return True
