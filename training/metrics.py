"""A run's metrics as JSON Lines, and a plot of them."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ..kernel.files import write_text

Points = list[tuple[float, float]]

_COLOURS = ("#2563eb", "#d97706")
_WIDTH, _HEIGHT = 320, 180  # Of one panel's plotting area.


def auroc(positives: Sequence[float], negatives: Sequence[float]) -> float:
    """The chance that a fault's probability is higher where a fault is right than where it is wrong."""
    return fmean((a > b) + (a == b) / 2 for a in positives for b in negatives)


class MetricsLog:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "metrics.jsonl"

    def append(self, row: dict[str, Any]) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")

    def rows(self) -> list[dict[str, Any]]:
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return [json.loads(line) for line in lines if line.endswith("}")]  # A kill can tear the last one.

    def rewind(self, step: int) -> None:
        """Forget what came after the checkpoint that a run resumes from."""
        write_text(self.path, "".join(json.dumps(row) + "\n" for row in self.rows() if row["step"] <= step))

    def curve(self, key: str) -> Points:
        """By step. A long one is averaged down to some 40 points."""
        return _smooth([(row["step"], row[key]) for row in self.rows() if row.get(key) is not None])

    def plot(self) -> None:
        losses = {"training loss": self.curve("loss"), "validation loss": self.curve("valid_loss")}
        faults = {"right faults": self.curve("right_faults"), "wrong faults": self.curve("wrong_faults")}
        steps = max((row["step"] for row in self.rows()), default=1)
        top = max((y for points in losses.values() for _, y in points), default=1.0) or 1.0
        right = _panel(faults, 440, steps, 1.0) if any(faults.values()) else ""
        write_text(
            self.path.with_suffix(".svg"),
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 240" font-family="sans-serif" '
            'font-size="11"><rect width="780" height="240" fill="white"/>'
            f"{_panel(losses, 50, steps, top)}{right}</svg>\n",
        )


def _smooth(points: Points) -> Points:
    size = max(1, len(points) // 40)
    chunks = (points[start : start + size] for start in range(0, len(points), size))
    return [(chunk[-1][0], fmean(y for _, y in chunk)) for chunk in chunks]


def _panel(lines: dict[str, Points], left: int, steps: int, top: float) -> str:
    parts = [
        f'<path d="M0 0V{_HEIGHT}H{_WIDTH}" fill="none" stroke="#888"/><g text-anchor="end">'
        f'<text x="-6" y="4">{top:.2f}</text><text x="-6" y="{_HEIGHT}">0</text>'
        f'<text x="{_WIDTH}" y="{_HEIGHT + 16}">step {steps}</text></g>'
    ]
    for number, (name, points) in enumerate(lines.items()):
        places = [(x / steps * _WIDTH, (1 - y / top) * _HEIGHT) for x, y in points]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2"/>' for x, y in places)
        parts.append(
            f'<g fill="{_COLOURS[number]}"><text x="{number * 110}" y="-12">{name}</text>{dots}'
            f'<polyline points="{path}" fill="none" stroke="{_COLOURS[number]}"/></g>'
        )
    return f'<g transform="translate({left} 30)">{"".join(parts)}</g>'
