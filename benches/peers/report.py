"""Collects the measurements, and spells them as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from peers.engines import APACHE, OURS, Cost


@dataclass(frozen=True)
class Ratio:
    work: str
    against: str
    ours: str
    theirs: str
    value: float
    target: float | None

    def cells(self) -> list[str]:
        verdict = ["", ""]
        if self.target is not None:
            verdict = [f"{self.target:g}", "yes" if self.value <= self.target else "**no**"]
        return [self.work, self.against, self.ours, self.theirs, f"{self.value:.2f}", *verdict]


@dataclass
class Report:
    headline: list[Ratio] = field(default_factory=list)
    further: list[Ratio] = field(default_factory=list)
    costs: list[list[str]] = field(default_factory=list)
    details: list[str] = field(default_factory=list)

    def record(self, work: str, costs: Mapping[str, Cost]) -> None:
        for name, cost in costs.items():
            times = map(duration, (cost.seconds, cost.cpu_seconds))
            self.costs.append([work, name, *times, size(cost.peak_bytes)])

    def against_peers(
        self, work: str, costs: Mapping[str, Cost], targets: Mapping[str, float | None]
    ) -> None:
        """Adds headline rows, and holds our memory to that of Apache's engine."""
        self.record(work, costs)
        for name, target in targets.items():
            self.headline.append(time_ratio(work, name, costs[OURS], costs[name], target))
        ours, theirs = costs[OURS].peak_bytes, costs[APACHE].peak_bytes
        memory = Ratio(f"{work}: peak memory", APACHE, size(ours), size(theirs), ours / theirs, 1)
        self.further.append(memory)

    def markdown(self) -> str:
        header = ["Work", "Against", "Ours", "Theirs", "Ratio", "At most", "Holds"]
        costs = ["Work", "Engine", "Wall time", "CPU time", "Peak memory"]
        sections = [
            table("Headline ratios", header, (ratio.cells() for ratio in self.headline), 2),
            table("Further ratios", header, (ratio.cells() for ratio in self.further), 2),
            table("Time and memory", costs, self.costs, 2),
            *self.details,
        ]
        return "\n\n".join(filter(None, sections))


def time_ratio(work: str, against: str, ours: Cost, theirs: Cost, target: float | None) -> Ratio:
    times = duration(ours.seconds), duration(theirs.seconds)
    return Ratio(work, against, *times, ours.seconds / theirs.seconds, target)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> str:
    """The first `labels` columns are text, and the others figures. Without rows it is empty."""
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    rule = "|" + "---|" * labels + "--:|" * (len(header) - labels)
    return "\n".join([f"### {title}", "", lines[0], rule, *lines[1:]]) if lines[1:] else ""


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def size(byte_count: int) -> str:
    return f"{byte_count / 2**20:.0f} MiB"
