"""Time each shape of input through each interface, beside a bare loop. The target is half."""

import argparse
import signal
import sys
from contextlib import ExitStack
from functools import partial

from benchmarks.cluster import BROKER_SETTINGS, Cluster
from benchmarks.report import table
from benchmarks.shapes import files, script, topics
from benchmarks.shapes.inputs import SHAPES
from devtools.kafka import broker

_INTERFACES = {
    "files": files.by_command,
    "files-python": files.by_script,
    "topics": topics.compare,
    "guard": script.guard,
    "pipeline": script.pipeline,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shapes", description=__doc__)
    parser.add_argument("--through", nargs="+", choices=_INTERFACES, default=[*_INTERFACES])
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="in a shape's name")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows = []
    for interface in options.through:
        with ExitStack() as stack:
            compare = _INTERFACES[interface]
            if interface == "topics":
                compare = partial(compare, Cluster(stack.enter_context(broker(BROKER_SETTINGS))))
            for shape in SHAPES:
                if shape.only in (None, interface) and any(t in shape.name for t in options.only):
                    ours, bare = compare(shape)
                    if ours.digest != bare.digest:
                        sys.exit(f"{shape.name}, through {interface}: the outputs differ")
                    rates = f"{ours.rate:,.0f}", f"{bare.rate:,.0f}", f"{ours.rate / bare.rate:.0%}"
                    peak = f"{ours.peak_bytes / 1e6:,.0f}" if ours.peak_bytes else ""
                    rows.append([interface, shape.name, *rates, peak])
                    print(*rows[-1], sep="  ", file=sys.stderr)
    print(table(["Through", "Documents", "Docs/s", "Bare loop", "Share", "Peak MB"], rows))


if __name__ == "__main__":
    main()
