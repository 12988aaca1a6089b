"""The gfx950 recipes beside another entry, in one run of the timing model.

    python benchmarks/kernels.py [FILE]

FILE is by default leaderboard entry 721028. Every recipe first has to pass the task's ten cases
with no finding. All times are estimates.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from hipsmith import Options, Workspace, resolve_submission
from hipsmith.results import shape_of
from hipsmith.run.session import Session
from support.in_process import ENTRIES, ROOT
from support.planted import render_released

FAMILIES = ("baseline", "shared_a", "grid_split", "producer_consumer")
RIVALS = ("tuned_handoff", "tuned_lds")
ENTRY = Path(sys.argv[1]) if len(sys.argv) > 1 else ENTRIES / "entry_721028.py"
TARGET = 0.85


def check(session, name):
    path = resolve_submission(session.workspace, name)
    record = session.evaluate(path)
    if not record.passed or record.findings:
        sys.exit(f"{name} is not clean: {record.findings or record.cannot_judge or 'wrong output'}")
    return path


def counts(profile):
    """What no constant of the model affects: MB read, thousands of instructions, round trips."""
    return (
        sum(kernel.bytes.read for kernel in profile.kernels) / 1e6,
        sum(kernel.instructions["total"] for kernel in profile.kernels) / 1e3,
        sum(kernel.round_trips for kernel in profile.kernels),
    )


def row(label, cells):
    print(f"{label:22}" + "".join(f"{cell:>15}" for cell in cells))


def compare(tuned, tuned_profiles, entry, entry_profiles):
    """Print the two side by side, and return whether `tuned` meets its targets."""
    row("tuned / entry", ("µs estimated", "ratio", "MB read", "k instructions", "round trips"))
    cases = list(zip(tuned.cases, entry.cases, strict=True))
    for (ours, theirs), *profiles in zip(cases, tuned_profiles, entry_profiles, strict=True):
        pairs = zip(*map(counts, profiles), (".1f", ".0f", "d"), strict=True)
        times = (
            f"{ours.mean_us:.2f} / {theirs.mean_us:.2f}",
            f"{ours.mean_us / theirs.mean_us:.3f}",
        )
        row(shape_of(ours.args), (*times, *(f"{a:{form}} / {b:{form}}" for a, b, form in pairs)))
    ratio = tuned.geomean_us / entry.geomean_us
    row("geometric mean", (f"{tuned.geomean_us:.2f} / {entry.geomean_us:.2f}", f"{ratio:.3f}"))

    varied = {
        name: [ours.scenarios_us[name] / theirs.scenarios_us[name] for ours, theirs in cases]
        for name in tuned.cases[0].scenarios_us
    }
    means = {name: statistics.geometric_mean(ratios) for name, ratios in varied.items()}
    worst, worst_shape = max(means, key=means.get), max(map(max, varied.values()))
    print(f"target {TARGET}. With each unmeasured constant halved and doubled ({len(means)} runs):")
    print(
        f"{min(means.values()):.3f} to {means[worst]:.3f} ({worst}); any shape: {worst_shape:.3f}"
    )
    return ratio <= TARGET and worst_shape <= 1


def main():
    with Session(Workspace.find(ROOT), Options(backend="emu", profile=True)) as session:
        for name in (*FAMILIES, *RIVALS, "tuned"):
            (ours,) = session.bench([check(session, name)])
            print(f"{name:22}passes all cases; {ours.geomean_us:.2f} µs estimated")
        our_profiles = session.profiles
        with tempfile.TemporaryDirectory() as folder:
            (released,) = session.bench([render_released(Path(folder)) / "submissions/tuned.py"])
        ratio = ours.geomean_us / released.geomean_us
        print(f"tuned takes {ratio:.3f} of the time of the release's, estimated (target 1)")
        if ratio > 1:
            sys.exit("tuned is slower than the release's")
        if not ENTRY.is_file():
            return print(f"No comparison: {ENTRY} is absent.")
        (theirs,) = session.bench([ENTRY])
        if not compare(ours, our_profiles, theirs, session.profiles):
            sys.exit("tuned misses its target")


if __name__ == "__main__":
    main()
