"""Opening a port for one of our own servers."""

import ipaddress
import socket

from headrace.core.errors import ConfigError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(host: str, port: int, option: str) -> socket.socket:
    """`option` is how the user chooses another address. An IPv6 host may be in brackets."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        said = f"cannot listen on {host}:{port}: {error.strerror}. Choose another {option}."
        raise ConfigError(said) from None
