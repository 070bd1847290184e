"""Takes a document through MTAP processors, which share one event as they do in MTAP."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import msgspec

from headrace.core import fields
from headrace.core.document import Document, Label, Notes
from headrace.core.errors import ConfigError, InvalidRecord, StepError
from headrace.processors.http.rotation import Rotation
from headrace.processors.mtap.events import Event, Events, plain
from headrace.processors.mtap.messages import from_struct
from headrace.processors.mtap.service import Service
from headrace.processors.rules.paths import put

if TYPE_CHECKING:
    from headrace.processors.mtap.step import MtapStep


class Client:
    """Plain calls on threads: grpc.aio does not get on with an event loop for each worker."""

    def __init__(self, settings: "MtapStep") -> None:
        self._settings = settings
        self._text = fields.getter(settings.field)
        self._events = Rotation(
            Events(address, settings.call_timeout) for address in settings.events_address
        )
        self._processors = [
            (c, Service("Processor", c.address, c.name, c.call_timeout, c.enable_proxy))
            for c in settings.chain
        ]

    def __call__(self, doc: Document, /, **params: Any) -> None:
        settings = self._settings
        text = self._text(doc)
        if not isinstance(text, str):
            fault = "is missing" if text is fields.MISSING else "is not text"
            raise InvalidRecord(f"the field {settings.field!r}, which MTAP is to read, {fault}")
        with self._event() as event:
            event.add_document(settings.document_name, text)
            for name in settings.send_labels:
                spans = [span for span in doc.labels.get(name, []) if span.field == settings.field]
                event.add_labels(settings.document_name, name, spans)
            doc.notes = notes = Notes()
            created = self._process(event, params, notes)
            for document, field in settings.documents_to.items():
                put(doc.data, field, self._fetch_text(event, document))
            labels = self._fetch_labels(event, created)
        doc.labels.update(labels)
        if settings.result_to:
            put(doc.data, settings.result_to, plain(notes.result))
        if settings.labels_to:
            put(doc.data, settings.labels_to, msgspec.to_builtins(labels))

    def check(self) -> None:
        faults = []
        probes = [events.instance for events in self._events.places]
        probes += [partial(s.call, "GetInfo", text=c.name) for c, s in self._processors]
        for probe in probes:
            try:
                probe()
            except StepError as error:
                faults.append(error.info.message)
        if faults:
            raise ConfigError("\n".join(faults))

    def close(self) -> None:
        for events in self._events.places:
            events.close()
        for _, service in self._processors:
            service.close()

    @contextmanager
    def _event(self) -> Iterator[Event]:
        """A new event, on the first service that opens one."""
        with ExitStack() as stack:
            for events in self._events.in_turn():
                try:
                    event = stack.enter_context(events.event())
                except StepError as error:
                    self._events.failed(events)
                    fault = error
                else:
                    self._events.worked(events)
                    yield event
                    return
        raise fault

    def _process(self, event: Event, params: dict[str, Any], notes: Notes) -> set[tuple[str, str]]:
        """Call each processor. Returns the document and name of each index that they made."""
        settings = self._settings
        created: set[tuple[str, str]] = set()
        for component, service in self._processors:
            merged = {"document_name": settings.document_name, **component.params}
            began = perf_counter()
            reply = service.call(
                "Process",
                processor=component.name,
                event=event.id,
                events_instance=event.instance,
                params=plain(merged | settings.params | params),
            )
            seconds = {"remote_call": perf_counter() - began}
            seconds |= {s.name: s.elapsed.ToNanoseconds() / 1e9 for s in reply.stopwatches}
            result = from_struct(reply.result)
            if settings.components:
                result = {component.id: result}
                seconds = {f"{component.id}:{name}": each for name, each in seconds.items()}
            notes.result |= result
            notes.seconds |= seconds
            created.update((index.document, index.name) for index in reply.created)
        return created

    def _fetch_text(self, event: Event, document: str) -> str:
        try:
            return event.text(document)
        except StepError as error:
            if error.info.type != "NOT_FOUND":
                raise
        # If the service has lost the whole event, this raises a passing fault.
        event.text(self._settings.document_name)
        raise InvalidRecord(f"no processor made the document {document!r}")

    def _fetch_labels(self, event: Event, created: set[tuple[str, str]]) -> dict[str, list[Label]]:
        places = {self._settings.document_name: self._settings.field, **self._settings.documents_to}
        labels: dict[str, list[Label]] = {}
        for document, name in sorted(created):
            if document in places:
                labels.setdefault(name, []).extend(event.labels(document, name, places[document]))
        return labels
