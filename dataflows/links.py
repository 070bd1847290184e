"""Proof that the workers of one host are linked to each other, and to nobody else.

bytewax takes whoever connects first for a peer, and unpickles what it sends. But it stops listening
once it has a link for each peer, and reads no message before its dataflow is built. So while it
builds, each worker tells the supervisor of its links, and waits until all of them match.
"""

import os
import socket
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import combinations

from headrace.core.network import free_ports

Ends = frozenset[tuple[str, str]]
"""Of each link, this end's address and the other's."""


def free_addresses(count: int) -> list[str]:
    return [f"127.0.0.1:{port}" for port in free_ports(count)]


def own_ends(addresses: Collection[str]) -> Ends:
    """This process's connections from or to the workers' addresses."""
    # With a default timeout, which a step's module may set, looking would make them non-blocking.
    found, timeout = set(), socket.getdefaulttimeout()
    socket.setdefaulttimeout(None)
    for number in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            line = socket.socket(fileno=number)
            try:
                if line.family == socket.AF_INET and line.type == socket.SOCK_STREAM:
                    found.add((_name(line.getsockname()), _name(line.getpeername())))
            finally:
                line.detach()
    socket.setdefaulttimeout(timeout)
    return frozenset(ends for ends in found if any(end in addresses for end in ends))


def are_closed(by_worker: Mapping[int, Ends]) -> bool:
    """Whether every two workers hold the two ends of one link, which leaves none for another."""
    return all(
        any((there, here) in second for here, there in first)
        for first, second in combinations(by_worker.values(), 2)
    )


def _name(address: tuple[str, int]) -> str:
    return "{}:{}".format(*address)
