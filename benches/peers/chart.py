"""Draws ratios as bars in an SVG file."""

from collections.abc import Sequence
from html import escape

from peers.report import Ratio

WIDTH, LEFT, RIGHT, TOP, ROW = 900, 450, 50, 56, 24
HOLDS, MISSES, NO_TARGET, INK = "#2a7ab0", "#d9722b", "#9aa5ad", "#1f2328"


def svg(ratios: Sequence[Ratio]) -> str:
    longest = max(1, *(max(ratio.value, ratio.target or 0) for ratio in ratios))
    unit = (WIDTH - LEFT - RIGHT) / longest
    height = TOP + ROW * len(ratios) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        _text(10, 22, "The time of paimon-sql over theirs. Shorter is faster; ticks are targets."),
        _line(LEFT + unit, TOP - 6, height - 10, NO_TARGET),
        _text(LEFT + unit, TOP - 10, "as fast", "middle"),
    ]
    for row, ratio in enumerate(ratios):
        top, length = TOP + ROW * row, ratio.value * unit
        colour = NO_TARGET if not ratio.target else HOLDS if ratio.value <= ratio.target else MISSES
        parts += [
            _text(LEFT - 8, top + 15, f"{ratio.work} / {ratio.against}", "end"),
            f'<rect x="{LEFT}" y="{top + 3}" width="{length:.1f}" height="16" fill="{colour}"/>',
            _text(WIDTH - 8, top + 15, f"{ratio.value:.2f}", "end"),
        ]
        if ratio.target:
            parts.append(_line(LEFT + ratio.target * unit, top + 1, top + 21, INK))
    return "\n".join([*parts, "</svg>\n"])


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _line(x: float, top: float, bottom: float, colour: str) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" stroke="{colour}" stroke-width="2"/>'
