"""The contenders' rates as a bar chart, in SVG."""

from collections.abc import Mapping
from html import escape

_WIDTH, _ROW, _TOP, _LEFT, _LONGEST = 640, 28, 44, 170, 380


def bars(title: str, rates: Mapping[str, float]) -> str:
    """Fastest first. It has a background of its own, so that it reads on a dark page too."""
    height = _TOP + _ROW * len(rates) + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="14" fill="#1f2933">',
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-weight="bold">{escape(title)}</text>',
    ]
    for row, name in enumerate(sorted(rates, key=rates.get, reverse=True)):
        top, length = _TOP + _ROW * row, round(_LONGEST * rates[name] / max(rates.values()))
        colour = "#0b7285" if name.startswith("Headrace") else "#adb5bd"
        lines += [
            f'<text x="{_LEFT - 8}" y="{top + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length}" height="20" fill="{colour}"/>',
            f'<text x="{_LEFT + length + 8}" y="{top + 15}">{rates[name]:,.0f}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
