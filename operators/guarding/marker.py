"""Fingerprints a guard's items, one at a time, before anything can change them."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from headrace.core import fields
from headrace.core.codec import canonical
from headrace.core.document import Document
from headrace.core.errors import InvalidRecord
from headrace.core.identity import SIZE, Dedup, Identifier, Marks, is_blank, key_bytes
from headrace.core.signatures import Signer
from headrace.operators.deduplicator import Candidates, Deduplicator
from headrace.operators.items import as_document


class Marker:
    def __init__(
        self, dedup: Dedup, content: Callable[[Any], Any] | None, deduplicator: Deduplicator
    ) -> None:
        self._content = content
        self._identifier = Identifier(dedup)
        self._signer = Signer(dedup) if dedup.near else None
        self._candidates = deduplicator.candidates
        self._names_fields = bool(dedup.fields or dedup.ignore or dedup.scope or dedup.key)
        self.is_blank = False
        """Whether the last item had nothing to compare."""

        # The common settings need none of the lists that a batch of one would cost.
        is_plain = not (dedup.ignore or dedup.scope or dedup.key or dedup.ttl or dedup.near)
        self._is_whole = is_plain and not dedup.fields
        only = dedup.fields[0] if is_plain and dedup.fields and len(dedup.fields) == 1 else None
        self._field = None if only is None or fields.in_envelope(only) else only
        is_by_key = dedup.key and dedup.model_dump(exclude_defaults=True).keys() == {"key"}
        self._key = dedup.key if is_by_key and not fields.in_envelope(dedup.key or "") else None
        self._identity: list[bytes | None] = [None]
        self._contents = [b""]
        self._slot = Candidates(self._identity, self._contents, None, [0])

    def mark(self, item: Any) -> Candidates:
        """Good until the next call. Raises InvalidRecord, or whatever `content` raises."""
        content = self._content
        value = item if content is None else content(item)
        self.is_blank = False
        try:
            if self._is_whole:
                if type(value) is str and value and not value.isspace():
                    self._identity[0] = sha256(value.encode()).digest()[SIZE:]
                    return self._slot
                if type(value) is dict and value:
                    self._identity[0] = sha256(canonical(value)).digest()[:SIZE]
                    return self._slot
            elif self._field and type(value) is dict:
                text = value.get(self._field)
                if type(text) is str and text and not text.isspace():
                    self._identity[0] = sha256(canonical((text,))).digest()[:SIZE]
                    return self._slot
            elif self._key and type(value) is dict and (key := key_bytes(value.get(self._key))):
                self._identity[0] = sha256(canonical((key,))).digest()[:SIZE]
                self._contents[0] = sha256(canonical(value)).digest()[:SIZE]
                return self._slot
        except (TypeError, ValueError, RecursionError):
            pass  # Dealt with below.
        try:
            return self._mark_any(item, value)
        except (TypeError, ValueError, RecursionError) as error:
            fix = "Give the guard a `content` function that returns text, bytes or a dict."
            raise InvalidRecord(f"the item cannot be compared: {error}. {fix}") from error

    def signature(self, item: Any, marked: Candidates) -> bytes:
        """Tells the item just marked from others, even if it has nothing to compare."""
        if not self.is_blank:
            return (marked.identities[0] or b"") + marked.contents[0]
        try:
            return _whole(item)
        except (TypeError, ValueError, RecursionError):
            return bytes(SIZE)

    def _mark_any(self, item: Any, value: Any) -> Candidates:
        if self._names_fields:
            doc = as_document(value)
            marks = self._identifier.mark([doc])
        elif self._content and is_blank(value):
            marks = Marks([None], no_content=[0])
        else:
            marks = Marks([_whole(value)])
        if self._signer:
            has_text = not marks.no_content
            marks.signatures = self._signer.sign([as_document(value)], marks) if has_text else [b""]
        self.is_blank = bool(marks.no_content)
        timed = value if isinstance(value, Document) else item
        return self._candidates(marks, [timed.timestamp if isinstance(timed, Document) else None])


def _whole(value: object) -> bytes:
    """Text is hashed as it is, and takes the digest's other half so that it equals no JSON."""
    if isinstance(value, str):
        value = value.encode(errors="surrogatepass")
    if isinstance(value, bytes | bytearray | memoryview):
        return sha256(value).digest()[SIZE:]
    return sha256(canonical(value.data if isinstance(value, Document) else value)).digest()[:SIZE]


class Trail:
    """Receipts for the items that fingerprints cannot resume.

    A receipt is a digest of the source up to its item. So an item is passed over only if all
    before it were the same too, and a source that has changed loses nothing.
    """

    def __init__(self, name: str) -> None:
        self._digest = sha256(b"receipt" + _whole(name))

    def receipt(self, signature: bytes, marked: Candidates) -> Candidates:
        self._digest.update(signature)
        content = bytes(len(marked.contents[0]))
        return Candidates([self._digest.digest()[:SIZE]], [content], None, marked.times)
