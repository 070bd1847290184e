"""Keeps the secrets of a job's settings out of logs and dead letters."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

MASK = "***"

_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|token(?![a-z])|credential|authorization|cookie|jaas"
    r"|(api|access|private)[-_.]?key|key\.pem",
    re.IGNORECASE,
)
# YAML reads a password of digits as a number. Under the other names a number is a count or a time.
_PASSWORD_NAME = re.compile(r"(password|passphrase|secret|api[-_.]?key|^token)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
# Masking anything shorter would garble ordinary words.
_SHORTEST = 4

known: set[str] = set()


def notice(name: object, value: object) -> None:
    """Remember the secrets in a setting, going by its name and by the names within it."""
    if isinstance(value, Mapping):
        for inner, item in value.items():
            notice(inner, item)
    elif isinstance(value, list):
        for item in value:
            notice(name, item)
    elif isinstance(value, str) or (type(value) is int and _PASSWORD_NAME.search(str(name))):
        text = str(value)
        found = _URL_PASSWORD.findall(text)
        found += [unquote(password) for password in found]
        if _SECRET_NAME.search(str(name)):
            # The last word is the credential of "Bearer ...", which may be quoted alone.
            found += [text, text.rpartition(" ")[2]]
        known.update(*(_spellings(secret) for secret in found if len(secret) >= _SHORTEST))


def _spellings(secret: str) -> list[str]:
    """As an error may quote it: in Python, in JSON or in a URL."""
    quoted = [repr(secret), json.dumps(secret), json.dumps(secret, ensure_ascii=False)]
    in_url = quote(secret, safe="", errors="backslashreplace")
    return [secret, in_url, *(text[1:-1] for text in quoted)]


def redact(text: str) -> str:
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text
