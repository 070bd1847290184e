"""Holds what a page shows against real output. In a page, `...` stands for any text."""

import json
import re


def assert_text(shown, real):
    assert _reads_as(shown.strip(), real.strip()), f"it really is:\n{real}"


def assert_json(shown, real, varying=()):
    """Under the keys in `varying`, only the type has to agree."""
    assert _agrees(json.loads(shown), real, varying), f"it really is:\n{json.dumps(real)}"


def _reads_as(shown, real):
    parts = re.split(r" ?\.\.\. ?", shown)
    return re.fullmatch(".*".join(map(re.escape, parts)), real, re.DOTALL)


def _agrees(shown, real, varying):
    if isinstance(shown, dict) and isinstance(real, dict):
        return shown.keys() == real.keys() and all(
            type(item) is type(real[key]) if key in varying else _agrees(item, real[key], varying)
            for key, item in shown.items()
        )
    if isinstance(shown, list) and isinstance(real, list):
        pairs = zip(shown, real, strict=False)
        return len(shown) == len(real) and all(_agrees(*pair, varying) for pair in pairs)
    if isinstance(shown, str) and isinstance(real, str):
        return _reads_as(shown, real)
    return shown == real
