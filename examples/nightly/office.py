"""Plays the office: `python office.py monday` saves that night's files, as Excel would."""

import sys
from pathlib import Path

INBOX = Path("inbox")

NORTH = ["N-1;Upper Weir;12;4,50", "N-2;Mill Pond;3;12,00", "N-3;Tail Race;twelve;4,50"]
NORTH_AGAIN = [NORTH[1], "N-3;Tail Race;12;4,50", 'N-4;"Sluice; lower";7;0,80']
SOUTH = ["S-1;Ford;40;1,25", "S-2;Ferry;8;125,75", "S-3;Bridge;1;9,90"]
WEST = ["W-1;Lock;2;3,00", "W-2;Mühle;5;7,20"]


def sheet(rows: list[str], encoding: str = "utf-8-sig") -> bytes:
    """By default, the save type "CSV UTF-8" where the decimal mark is a comma."""
    lines = ["Open orders;;;", ";;;", "Order;Customer;Crates;Price", rows[0], ";;;", *rows[1:]]
    return "".join(f"{line}\r\n" for line in [*lines, ";;;"]).encode(encoding)


NIGHTS = {
    "monday": {
        "north.csv": sheet(NORTH),
        "~$north.csv": b"\x06office",  # The sheet is still open.
        "SOUTH.CSV": sheet(SOUTH).partition(b"5,75")[0],  # The copy breaks off within a price.
        "west.csv": sheet(WEST, "cp1252"),  # The plain save type "CSV".
    },
    "tuesday": {
        "north.csv": sheet(NORTH_AGAIN),
        "SOUTH.CSV": sheet(SOUTH),
        "west.csv": sheet(WEST),
    },
}

INBOX.mkdir(exist_ok=True)
for name, content in NIGHTS[sys.argv[1]].items():
    (INBOX / name).write_bytes(content)
