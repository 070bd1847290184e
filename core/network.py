"""The network: free ports, and what an exception says of it under a client's wrapping."""

import errno
import re
import socket
import traceback
from collections.abc import Iterator
from contextlib import ExitStack

_NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH)
_DEEPEST = 10


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that are free at this moment."""
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def is_fault(error: BaseException) -> bool:
    """Whether it is a client's own form of ConnectionError or TimeoutError.

    Clients share no base class, so this goes by the name. An exception that a step raises in
    place of one, such as a ValueError, is the step's verdict and does not count.
    """
    name = type(error).__name__
    if not (isinstance(error, OSError) or "Connect" in name or "Timeout" in name):
        return False
    return any(
        isinstance(each, ConnectionError | TimeoutError) or _never_connected(each)
        for each in _chain(error)
    )


def is_cut_off(error: BaseException, record: bytes) -> bool:
    """Whether no connection came about, to a host that the record does not name.

    Then nothing of the record was sent anywhere, so it cannot be at fault.
    """
    chain = list(_chain(error))
    if not any(map(_never_connected, chain)):
        return False
    # The exceptions do not say which host it was, but all that connects calls it so.
    frames = (frame for each in chain for frame, _ in traceback.walk_tb(each.__traceback__))
    hosts = {host for frame in frames if isinstance(host := frame.f_locals.get("host"), str)}
    return not any(_names(record, host) for host in hosts if host)


def _names(record: bytes, host: str) -> bool:
    """In a URL, or as the whole of a value."""
    name = re.escape(host.encode(errors="replace"))
    pattern = rb'[/@\[]%b(?![\w.-])|"%b(:\d+)?"(?!\s*:)' % (name, name)
    return re.search(pattern, record, re.IGNORECASE) is not None


def _never_connected(error: BaseException) -> bool:
    if isinstance(error, TimeoutError):
        frames = traceback.walk_tb(error.__traceback__)
        return any(frame.f_code.co_name == "create_connection" for frame, _ in frames)
    return isinstance(error, ConnectionRefusedError | socket.gaierror) or (
        isinstance(error, OSError) and error.errno in _NO_ROUTE
    )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_DEEPEST):
        if error is None:
            return
        yield error
        if isinstance(error, BaseExceptionGroup):  # One for each address of the host.
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__
