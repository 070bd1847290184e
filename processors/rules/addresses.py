"""The Email and Url constraints.

Runs of characters are possessive and no two parts can match the same text, so these patterns take
linear time and need no time limit. Groups are not possessive: early Python 3.11 gets that wrong.
"""

import re
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address
from typing import Annotated

from pydantic import Field

from headrace.core.settings import Names
from headrace.processors.rules.code import Code, Expression
from headrace.processors.rules.text_constraints import TextConstraint

# Beyond ASCII, all but controls, spaces and surrogates.
_WIDE = (
    r"\u00a1-\u167f\u1681-\u1fff\u200c-\u2027\u2030-\u205e\u2060-\u2fff\u3001-\ud7ff"
    r"\ue000-\ufefe\uff00-\U0010ffff"
)

_ATOM = rf"[A-Za-z0-9!#$%&'*+/=?^_`{{|}}~{_WIDE}-]++"
_QUOTED = rf'"(?:[ !#-\[\]-~{_WIDE}]|\\[ -~])*"'
_MAIL_LABEL = rf"(?!-)[A-Za-z0-9{_WIDE}-]{{1,63}}+(?<!-)"
_EMAIL = re.compile(
    rf"(?P<local>{_ATOM}(?:\.{_ATOM})*|{_QUOTED})@"
    rf"(?:(?P<host>{_MAIL_LABEL}(?:\.{_MAIL_LABEL})*)|\[(?P<v6>IPv6:)?(?P<ip>[0-9a-fA-F:.]++)\])"
)
# RFC 5321, section 4.5.3.1.
_MAX_LOCAL_BYTES = 64
_MAX_EMAIL_BYTES = 254

_PLAIN = rf"A-Za-z0-9._~!$&'()*,;=:{_WIDE}\-"
_ESCAPED = "%[0-9a-fA-F]{2}"
_HOST_LABEL = rf"(?!-)[A-Za-z0-9_{_WIDE}-]{{1,63}}+(?<!-)"
_URL = re.compile(
    r"(?:([A-Za-z][A-Za-z0-9+.-]*+):)?//"
    rf"(?:(?:[{_PLAIN}]++|{_ESCAPED})+@)?"
    rf"(?:({_HOST_LABEL}(?:\.{_HOST_LABEL})*)\.?+|\[([0-9a-fA-F:.]++)\])"
    r"(?::([0-9]{1,5}+))?"
    rf"(?:/(?:[{_PLAIN}@/]++|{_ESCAPED})*)?"
    rf"(?:\?(?:[{_PLAIN}@/?\[\]]++|{_ESCAPED})*)?"
    rf"(?:#(?:[{_PLAIN}@/?]++|{_ESCAPED})*)?"
)
_MAX_PORT = 65535


class Email(TextConstraint):
    """An address by RFC 5321's syntax and lengths, with letters beyond ASCII. `""` passes."""

    message: str = "{{ value }} is not an email address"
    """For text that is no address."""
    requireTld: bool = False
    """Refuses a host without a top-level domain."""

    def emit(self, code: Code, field: str) -> None:
        self.emit_test(code, field, _call(code, self._is_email), self.message)

    def _is_email(self, text: str) -> bool:
        if not (match := _EMAIL.fullmatch(text)):
            return False
        local, host, v6, ip = match.groups()
        if len(local.encode()) > _MAX_LOCAL_BYTES or len(text.encode()) > _MAX_EMAIL_BYTES:
            return False
        if self.requireTld:
            return _has_tld(host)
        return bool(host) or _is_address(IPv6Address if v6 else IPv4Address, ip)


class Url(TextConstraint):
    """A URL. `""` passes."""

    protocols: Annotated[Names, Field(min_length=1)] = ["http", "https"]
    """The schemes that pass."""
    relativeProtocol: bool = False
    """Lets `//host/path` pass too."""
    requireTld: bool = False
    """Refuses a host without a top-level domain."""
    message: str = "{{ value }} is not a valid URL"
    """For text that is no URL."""
    tldMessage: str = "{{ value }} has no top-level domain"
    """For a host without a top-level domain."""

    def emit(self, code: Code, field: str) -> None:
        schemes = {name.lower() for name in self.protocols}
        if self.relativeProtocol:
            schemes.add("")

        def is_url(text: str) -> bool:
            if not (match := _URL.fullmatch(text)):
                return False
            scheme, host, ip, port = match.groups("")
            if scheme.lower() not in schemes or (port and int(port) > _MAX_PORT):
                return False
            if ip:
                return _is_address(IPv6Address, ip)
            return not _ends_in_number(host) or _is_address(IPv4Address, host)

        def has_tld_or_is_no_url(text: str) -> bool:
            match = _URL.fullmatch(text)
            return not match or _has_tld(match[2]) or not is_url(text)

        self.emit_test(code, field, _call(code, is_url), self.message)
        if self.requireTld:
            self.emit_test(code, field, _call(code, has_tld_or_is_no_url), self.tldMessage)


def _call(code: Code, test: Callable[[str], bool]) -> Expression:
    return code.expression("$test(text)", test=test)


def _ends_in_number(host: str) -> bool:
    return host.rpartition(".")[2].isdigit()


def _has_tld(host: str | None) -> bool:
    return host is not None and "." in host and not _ends_in_number(host)


def _is_address(kind: type[IPv4Address | IPv6Address], text: str) -> bool:
    try:
        kind(text)
    except ValueError:
        return False
    return True
