"""The figures that explain why one submission is faster than another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from hipsmith.results.record import CaseArgs, Figures
from hipsmith.timing.figures import KernelProfile
from hipsmith.timing.stats import STATES

Figure = int | float | str

_MEMBER = re.compile(r"static constexpr \w+ (\w+) = (\w+);")
_TITLES = {"stalls": "stalls, in µs of running time (estimated)"}


@dataclass(frozen=True)
class Line:
    group: str  # "parameters", or a group of `figures_of`
    name: str
    values: list[Figure | None]  # one for each side; None where it has no such figure

    def texts(self) -> list[str]:
        """Each value, and then the ratio of the second to the first where there are two."""
        ratio = ""
        match self.values:
            case [int() | float() as first, int() | float() as second] if first:
                ratio = "" if self.group == "parameters" else f"{second / first:.2f}×"
        return [*map(_spell, self.values), ratio]


@dataclass(frozen=True)
class Explanation:
    args: CaseArgs
    figures: list[Line]

    def differences(self) -> dict[str, list[Line]]:
        """The lines on which the sides differ, under the title of their group."""
        differing = (line for line in self.figures if len(set(line.values)) > 1)
        groups = groupby(differing, lambda line: line.group)
        return {_TITLES.get(group, group): list(lines) for group, lines in groups}


def _spell(value: Figure | None) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else value or "-"


def contrast(tables: Sequence[Figures]) -> list[Line]:
    """Line up the figures of each side."""
    keys = dict.fromkeys(
        (group, name) for table in tables for group in table for name in table[group]
    )
    groups = list(dict.fromkeys(group for group, _ in keys))
    return [
        Line(group, name, [table.get(group, {}).get(name) for table in tables])
        for group, name in sorted(keys, key=lambda key: groups.index(key[0]))
    ]


def rendered_parameters(source: str, kernels: Sequence[str]) -> dict[str, Figure]:
    """The members of the struct that a rendered file's kernels were instantiated with."""
    found: dict[str, Figure] = {}
    for name in {word for kernel in kernels for word in re.findall(r"(?<=<)\w+", kernel)}:
        if struct := re.search(rf"^struct {name} {{\n(.*?)^}};", source, re.MULTILINE | re.DOTALL):
            members = _MEMBER.findall(struct[1])
            found |= {key: int(value) if value.isdecimal() else value for key, value in members}
    return found


def figures_of(kernels: Sequence[KernelProfile]) -> Figures:
    """Those of one call. Its launches are summed."""
    if not kernels:
        return {"launch": {"kernels": "none"}}
    running = sum(each.running_us for each in kernels)

    def most(field: str) -> int:
        return max(int(getattr(each.resources, field)) for each in kernels)

    def moved(field: str) -> int:
        return sum(getattr(each.bytes, field) for each in kernels)

    def spent(state: str) -> float:
        """The state's share of the waves' time, as that share of the running time."""
        return round(sum(each.stalls[state] * each.running_us for each in kernels), 2)

    return {
        "launch": {
            "kernels": ", ".join(each.name.partition("<")[0] for each in kernels),
            "waves": sum(each.waves for each in kernels),
            "compute units used": max(each.occupancy.units_used for each in kernels),
            "waves a SIMD that fit": min(each.occupancy.waves_per_simd for each in kernels),
            "round trips to memory": sum(each.round_trips for each in kernels),
        },
        "registers": {
            "VGPRs": most("vgprs"),
            "SGPRs": most("sgprs"),
            "spilled VGPRs": most("spilled_vgprs"),
            "LDS bytes a workgroup": most("lds_bytes"),
        },
        "bytes": {
            "read by lanes": moved("read"),
            "from L2": moved("from_l2"),
            "into dies": moved("from_fabric"),
            "from HBM": moved("from_hbm"),
            "written": moved("written"),
            "through LDS": moved("lds"),
        },
        "conflicts": {
            "LDS cycles lost to bank conflicts": sum(
                each.bank_conflicts.conflict_cycles for each in kernels
            ),
            "scattered cache look-ups": sum(each.coalescing.scattered_lookups for each in kernels),
        },
        "instructions": {
            unit.replace("_", " "): sum(each.instructions[unit] for each in kernels)
            for unit in kernels[0].instructions
        },
        "stalls": {"all": round(running, 2), **{STATES[each]: spent(each) for each in STATES}},
    }
