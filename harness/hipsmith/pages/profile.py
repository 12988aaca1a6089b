"""A profile as a page: each kernel's figures, timeline, source and assembly."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hipsmith.pages.page import Axis, render
from hipsmith.results import CaseResult, Record, shape_of
from hipsmith.timing import wording
from hipsmith.timing.figures import Cost, KernelProfile, Profile
from hipsmith.timing.stats import STATES

MOST_WAVES = 48  # in a timeline
_CONTEXT = 2  # lines around one that has a cost
_STEPS = 1000  # across a timeline; a shorter span is not drawn


@dataclass(frozen=True)
class Timeline:
    """The waves of one compute unit, a row each."""

    axis: Axis
    rows: int
    paths: dict[int, str]  # SVG paths, by the index of a state


@dataclass(frozen=True)
class SourceLine:
    number: int
    text: str
    cost: Cost | None


def profile_page(
    record: Record, cases: Sequence[tuple[CaseResult, Profile]], name_of: Callable[[Path], str]
) -> str:
    return render(
        "profile.html",
        f"Profile of {record.submission.name}",
        record=record,
        cases=cases,
        states=STATES,
        steps=_STEPS,
        wording=wording,
        shape_of=shape_of,
        name_of=lambda file: name_of(Path(file)),
        timeline=_timeline,
        sources=_sources,
    )


def _timeline(kernel: KernelProfile) -> Timeline | None:
    """Of the units whose waves' states were kept, the one that ends last."""
    spans = kernel.spans[kernel.spans["state"] < len(STATES)]
    if not len(spans):
        return None
    spans = spans[spans["unit"] == spans["unit"][spans["end"].argmax()]]
    axis = Axis.covering([0, kernel.running_us])
    rows: dict[tuple[int, int], int] = {}
    paths: defaultdict[int, str] = defaultdict(str)
    spans.sort(order="start")
    for start, end, workgroup, wave, _, _, state, _ in spans.tolist():
        row = rows.setdefault((workgroup, wave), len(rows))
        left, right = (round(axis.at(each) * _STEPS / 100) for each in (start, end))
        if row < MOST_WAVES and right > left:
            paths[state] += f"M{left} {row + 0.5}H{right}"
    return Timeline(axis, min(len(rows), MOST_WAVES), dict(paths))


def _sources(kernel: KernelProfile) -> dict[str, list[SourceLine]]:
    """The lines that have a cost, with their neighbours. The costliest line's file comes first."""
    costs: defaultdict[str, dict[int, Cost]] = defaultdict(dict)
    for cost in kernel.lines:
        if cost.file and cost.line:
            costs[cost.file][cost.line] = cost
    listings = {}
    for file, by_line in costs.items():
        texts = dict(enumerate(wording.source_lines(file), start=1))
        near = {line + step for line in by_line for step in range(-_CONTEXT, _CONTEXT + 1)}
        numbers = sorted((near & texts.keys()) | by_line.keys())
        listings[file] = [SourceLine(n, texts.get(n, ""), by_line.get(n)) for n in numbers]
    return listings
