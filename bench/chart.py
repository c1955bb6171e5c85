#!/usr/bin/env python3
"""Draws the ratios of `race_zoo.py` as an SVG bar chart: chart.py ONE_THREAD.txt TWO_THREADS.txt > speed.svg"""

import math
import re
import sys
from pathlib import Path

SERIES = {"1 thread": "#2f6fdb", "2 threads": "#e08a1e"}
TOP, ROW, BAR = 50, 21, 8
# A column's width, where its names end, where a ratio of 1 lies, and the length of a doubling.
COLUMN, NAMES, LEVEL, DOUBLING = 430, 125, 170, 70


def read_ratios(path: str) -> dict[str, float]:
    rows = re.findall(r"^(\w+) +([\d.]+)  tilewright", Path(path).read_text(), re.MULTILINE)
    return {name: float(ratio) for name, ratio in rows}


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{text}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{colour}"/>'


def case(name: str, ratios: list[float], left: int, top: int) -> list[str]:
    """The bars start at a ratio of 1, on a scale of doublings."""
    lengths = [DOUBLING * math.log2(ratio) for ratio in ratios]
    parts = [label(left + NAMES, top + BAR + 4, name, "end")]
    for number, (length, colour) in enumerate(zip(lengths, SERIES.values())):
        parts.append(box(left + LEVEL + min(length, 0), top + BAR * number, abs(length), BAR, colour))
    figures = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    return [*parts, label(left + LEVEL + max(*lengths, 0) + 5, top + BAR + 4, figures)]


def main() -> None:
    races = [read_ratios(path) for path in sys.argv[1:3]]
    names = sorted(races[0], key=races[0].__getitem__, reverse=True)
    rows = math.ceil(len(names) / 2)
    width, height = 2 * COLUMN, TOP + ROW * rows + 22
    parts = [box(0, 0, width, height, "white")]
    parts.append(label(10, 18, "Speed over the fastest of PyTorch, Inductor, ONNX Runtime and OpenVINO"))
    for number, (title, colour) in enumerate(SERIES.items()):
        parts += [box(LEVEL + 100 * number, 29, BAR, BAR, colour), label(LEVEL + 100 * number + 14, 37, title)]
    for number, name in enumerate(names):
        column, row = divmod(number, rows)
        parts += case(name, [race[name] for race in races], COLUMN * column, TOP + ROW * row)
    for x in (LEVEL, COLUMN + LEVEL):
        parts.append(f'<path d="M{x} {TOP - 4}V{height - 22}" stroke="black"/>')
        parts.append(label(x, height - 8, "fastest peer", "middle"))
    size = f'width="{width}" height="{height}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">')
    print("\n".join(parts))
    print("</svg>")


if __name__ == "__main__":
    main()
