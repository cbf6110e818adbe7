"""Prints figures as they come, holds them against their targets, and sums up a run."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


class UnavailableError(Exception):
    """This machine, or these flags, cannot give a figure. The message says why."""


@dataclass(frozen=True)
class Note:
    """A number derived from a figure, such as a ratio, and its target if it has one."""

    value: float
    text: str  # with {} for the value
    least: float | None = None
    most: float | None = None

    @property
    def is_missed(self) -> bool:
        is_low = self.least is not None and self.value < self.least
        return is_low or (self.most is not None and self.value > self.most)

    def __str__(self) -> str:
        text = self.text.format(f"{self.value:.2f}")
        if self.least is None and self.most is None:
            return text
        bound = f"at least {self.least:g}" if self.most is None else f"at most {self.most:g}"
        return f"{text} [{bound}: {'MISSED' if self.is_missed else 'met'}]".lstrip()


def ratio(ours: Sequence[float], theirs: Sequence[float], text: str, least: float | None) -> Note:
    return Note(statistics.median(ours) / statistics.median(theirs), text, least)


def cpu_time(runs_ms: Sequence[float]) -> Note:
    return Note(statistics.median(runs_ms), "{} ms of CPU each")


def at_most(values: Sequence[float], most: float | None) -> Note:
    return Note(statistics.median(values), "", most=most)


def spread(values: Sequence[float]) -> str:
    """The median, with the least and the greatest."""
    median = statistics.median(values)
    digits = 0 if median >= 100 else 1 if median >= 10 else 2
    extremes = f" ({min(values):,.{digits}f}-{max(values):,.{digits}f})" if len(values) > 1 else ""
    return f"{median:,.{digits}f}{extremes}"


class Report:
    def __init__(self) -> None:
        self.figures: dict[str, dict[str, list[float]]] = {}  # heading -> name -> each run's value
        self.missed: list[str] = []
        self.skipped: list[str] = []
        self.failed: list[str] = []
        self._heading = ""

    def begin(self, heading: str) -> None:
        self._heading = heading
        print(f"\n{heading}", flush=True)

    def figure(self, name: str, values: Sequence[float], *notes: Note) -> None:
        self.figures.setdefault(self._heading, {})[name] = list(values)
        stated = f"{self._heading}: {name}: {spread(values)}"
        self.missed += [f"{stated}; {note}" for note in notes if note.is_missed]
        remarks = "; ".join(filter(None, map(str, notes)))
        print(f"  {name:40} {spread(values):24} {remarks}".rstrip(), flush=True)

    def skip(self, what: str, reason: object) -> None:
        self.skipped.append(f"{self._heading}: {what}: {reason}")
        print(f"  SKIPPED {what}: {reason}", flush=True)

    def fail(self, reason: object) -> None:
        self.failed.append(f"{self._heading}: {reason}")
        print(f"  FAILED: {reason}", flush=True)

    def shortfalls(self) -> dict[str, list[str]]:
        return {"skipped": self.skipped, "missed": self.missed, "failed": self.failed}

    def as_json(self) -> dict[str, Any]:
        return {"figures": self.figures, **self.shortfalls()}

    def print_summary(self) -> None:
        print()
        for kind, lines in self.shortfalls().items():
            for line in lines:
                print(f"{kind.capitalize()}: {line.splitlines()[0]}")
        counts = [f"{len(lines)} {kind}" for kind, lines in self.shortfalls().items()]
        print(f"{sum(map(len, self.figures.values()))} figures, {', '.join(counts)}")
