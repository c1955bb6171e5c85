#!/usr/bin/env python3
"""Draws the ratios of `race.py` as an SVG bar chart: chart.py ONE_THREAD.txt TWO_THREADS.txt > speed.svg"""

import re
import sys
from pathlib import Path

from suite import KERNELS

COLOURS = ["#2f6fdb", "#e08a1e"]
LEFT, TOP, UNIT, ROW, BAR = 150, 50, 190, 30, 11


def read_race(path: str) -> tuple[str, dict[str, float]]:
    """The run's label, and each kernel's ratio."""
    text = Path(path).read_text()
    threads = re.findall(r"^threads (\d+)", text, re.MULTILINE)[0]
    rows = re.findall(r"^(\w+) .*% +([\d.]+)$", text, re.MULTILINE)
    return f"{threads} thread{'s' * (threads != '1')}", {name: float(ratio) for name, ratio in rows}


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{text}</text>'


def main() -> None:
    races = [read_race(path) for path in sys.argv[1:3]]
    width = LEFT + int(UNIT * max(max(ratios.values()) for _, ratios in races)) + 50
    height = TOP + ROW * len(KERNELS) + 25
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    parts.append(label(10, 18, "Speed over the fastest peer on each kernel (longer is faster)"))
    for number, ((title, ratios), colour) in enumerate(zip(races, COLOURS)):
        parts.append(f'<rect x="{LEFT + 100 * number}" y="28" width="{BAR}" height="{BAR}" fill="{colour}"/>')
        parts.append(label(LEFT + 100 * number + 16, 38, title))
        for row, name in enumerate(KERNELS):
            y, length = TOP + ROW * row + (BAR + 1) * number, UNIT * ratios[name]
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR}" fill="{colour}"/>')
            parts.append(label(LEFT + max(length, UNIT) + 5, y + BAR - 1, f"{ratios[name]:.2f}"))
    parts += [label(LEFT - 8, TOP + ROW * row + BAR + 4, name, "end") for row, name in enumerate(KERNELS)]
    parts.append(f'<path d="M{LEFT + UNIT} {TOP - 4}V{height - 22}" stroke="black" stroke-dasharray="3"/>')
    parts.append(label(LEFT + UNIT, height - 8, "fastest peer", "middle"))
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">'
    )
    print("\n".join(parts))
    print("</svg>")


if __name__ == "__main__":
    main()
