"""Sources and destinations. The names here are what a connector of your own needs."""

from headrace.connectors.context import Context
from headrace.connectors.destination import (
    DatasetDestination,
    Delivery,
    Destination,
    Index,
    Limits,
    Writer,
)
from headrace.connectors.listings.pages import (
    Credentials,
    Cursor,
    Page,
    Record,
    Reply,
    Request,
    StaleCursor,
)
from headrace.connectors.listings.source import ListingSource
from headrace.connectors.source import NOTHING, PlanOutdated, Reader, Shape, Source, Split
from headrace.core.batch import Batch, Output
from headrace.state.entries import Position, Progress, SplitEntry
from headrace.state.ledger import Commit

__all__ = [
    "NOTHING",
    "Batch",
    "Commit",
    "Context",
    "Credentials",
    "Cursor",
    "DatasetDestination",
    "Delivery",
    "Destination",
    "Index",
    "Limits",
    "ListingSource",
    "Output",
    "Page",
    "PlanOutdated",
    "Position",
    "Progress",
    "Reader",
    "Record",
    "Reply",
    "Request",
    "Shape",
    "Source",
    "Split",
    "SplitEntry",
    "StaleCursor",
    "Writer",
]
