"""Which user of this machine is at the other end of a connection on loopback."""

import os
import struct
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from typing import Any

_ESTABLISHED = "01"  # A closed socket is listed as root's, whoever had it.


def is_own(peer: Any, ours: Any) -> bool:
    """Whether it is this process's user, or root. The arguments are socket addresses."""
    return user_of(peer, ours) in (0, os.geteuid())


def user_of(peer: Any, ours: Any) -> int | None:
    """None where Linux's tables of sockets are missing, or do not have it."""
    for table in ("tcp", "tcp6"):
        wanted = [_spelt(peer, table), _spelt(ours, table), _ESTABLISHED]
        with suppress(OSError), open(f"/proc/net/{table}") as rows:
            for row in map(str.split, rows):
                if row[1:4] == wanted:
                    return int(row[7])
    return None


def _spelt(address: Any, table: str) -> str:
    host = ip_address(address[0])
    if table == "tcp6" and host.version == 4:  # As Java's clients connect.
        host = IPv6Address(f"::ffff:{host}")
    words = "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", host.packed))
    return f"{words}:{address[1]:04X}"
