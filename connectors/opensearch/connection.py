"""The settings that say where a cluster is, and who we are to it."""

import ssl
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from headrace.core import secrets, urls
from headrace.core.settings import LocalPath, Seconds, Settings, as_list, problem


def _check_node(url: str) -> str:
    parts = urlsplit(urls.check(url))
    if parts.query or parts.fragment:
        raise ValueError("should be like https://HOST:9200. Give a password as `password`.")
    return url


Node = Annotated[str, AfterValidator(_check_node)]
Secret = Annotated[str | None, Field(repr=False, coerce_numbers_to_str=True)]


class Connection(Settings):
    url: Annotated[list[Node], BeforeValidator(as_list), Field(min_length=1, repr=False)]
    """One or more nodes of one cluster. The job stays with one until it fails."""
    username: str | None = None
    """For basic authentication."""
    password: Secret = None
    """Goes with `username`."""
    api_key: Secret = None
    """An API key in its encoded form, in place of `username`."""
    ca_file: LocalPath | None = None
    """Whom to trust, in PEM. The default is the system's list."""
    cert_file: LocalPath | None = None
    """A client certificate, in PEM."""
    key_file: LocalPath | None = None
    """Its key, unless that is in `cert_file`."""
    key_password: Secret = None
    """For an encrypted key."""
    verify_tls: bool = True
    """False trusts any server."""
    timeout: Annotated[Seconds, Field(gt=0)] = 120
    """For a whole request. The server itself waits a minute for a missing shard."""

    @model_validator(mode="after")
    def _check_identity(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise problem("needs both `username` and `password`, or neither")
        if self.username and self.api_key:
            raise problem("cannot go with `username`. Keep one.", "api_key")
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise problem("should be the key in its encoded form, on one line", "api_key")
        if self.key_file and not self.cert_file:
            raise problem("needs `cert_file` too", "key_file")
        return self

    def nodes(self) -> list[tuple[str, dict[str, str]]]:
        """Each node's address, which is safe to show, and the headers to send there."""
        found = []
        for url in self.url:
            address, proof = urls.without_login(url).geturl().rstrip("/"), self._authorization(url)
            secrets.notice("authorization", proof)
            found.append((address, {"Authorization": proof} if proof else {}))
        return found

    def tls(self) -> ssl.SSLContext | None:
        """Raises OSError for a file that cannot be used."""
        if not any(urlsplit(url).scheme == "https" for url in self.url):
            return None
        context = ssl.create_default_context(cafile=self.ca_file)
        if not self.verify_tls:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.cert_file:
            # Without a password, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(self.cert_file, self.key_file, self.key_password or "")
        return context

    def _authorization(self, url: str) -> str | None:
        if self.api_key:
            return f"ApiKey {self.api_key}"
        return urls.basic(self.username, self.password or "") if self.username else urls.login(url)
