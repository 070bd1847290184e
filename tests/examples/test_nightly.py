import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.project import counts


def test_every_order_is_delivered_once_and_whole():
    done = subprocess.run(
        [Path(__file__).parents[2] / "examples/nightly/run"],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    printed = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert list(map(counts, printed[:3])) == [
        {"delivered": 4, "dead_lettered": 2},
        {"delivered": 5, "duplicate": 2},
        {},
    ]
    assert sorted(tuple(order.values()) for order in printed[3:]) == [
        ("N-1", "Upper Weir", 12, 4.5),
        ("N-2", "Mill Pond", 3, 12),
        ("N-3", "Tail Race", 12, 4.5),
        ("N-4", "Sluice; lower", 7, 0.8),
        ("S-1", "Ford", 40, 1.25),
        ("S-2", "Ferry", 8, 125.75),
        ("S-3", "Bridge", 1, 9.9),
        ("W-1", "Lock", 2, 3),
        ("W-2", "Mühle", 5, 7.2),
    ]
    assert "left for a later run: inbox/SOUTH.CSV" in done.stderr
