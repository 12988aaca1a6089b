"""MLA's and MoE's `tuned` beside the best published times of files that do all of the work.

    python benchmarks/fastest.py [mla] [moe]

Our times are estimates, and the published ones were measured by their authors on an MI355X. For MLA
it also gives the time and the error on each format of the cache.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from hipsmith import Options, Session, Workspace, resolve_submission
from hipsmith.starters import create_workspace, starter_files

ROOT = Path(__file__).resolve().parents[1]
OPTIONS = Options(backend="emu", timeout=600)
# The folder, the target for the geometric mean, and the best published µs of each benchmark.
PROBLEMS = {
    "mla": ("amd-mixed-mla", 30, [17, 33.2, 25.9, 79.9, 37, 130, 88.5, 293]),
    "moe": ("amd-moe-mxfp4", 88, [90.9, 175, 239, 62.1, 111, 178, 320]),
}
ASSUMED = "nt_dirty_share doubled"  # both depend on this constant, which no real time supports
CACHES = {"baseline": "bf16", "tuned": "FP8", "tuned_mxfp4": "MXFP4"}
FLOAT64_ATTENTION = """
def ref_kernel(data):
    q, kv_data, _, _, config = data
    keys = kv_data["bf16"].double().view(len(q), -1, QK_HEAD_DIM)
    return ((q.double() @ keys.mT * config["sm_scale"]).softmax(2) @ keys[..., :V_HEAD_DIM]).to(q)
"""


def bench(session, name):
    (record,) = session.bench([resolve_submission(session.workspace, name)])
    if not record.passed or record.findings:
        sys.exit(f"{name} is not clean: {record.findings or record.cannot_judge or 'wrong output'}")
    return record


def table(record, target, published):
    """Print it, and return the targets that were missed."""
    print(f"{'µs':34}{'estimated':>10}{'published':>10}{'ratio':>7}   worst scenario")
    missed = []
    for case, theirs in zip(record.cases, published, strict=True):
        shape = ", ".join(str(size) for key, size in case.args.items() if key != "seed")
        scenario, worst = max(case.scenarios_us.items(), key=lambda pair: pair[1])
        times = f"{case.mean_us:10.1f}{theirs:10.1f}{case.mean_us / theirs:7.2f}"
        print(f"{shape:34}{times}{worst:8.1f}  {scenario}")
        if max(case.mean_us, worst) >= theirs:
            when = "" if case.mean_us >= theirs else f" with {scenario}"
            missed.append(f"{shape} is not ahead{when}")
    ours, theirs = record.geomean_us, statistics.geometric_mean(published)
    print(f"{'geometric mean':34}{ours:10.1f}{theirs:10.1f}{ours / theirs:7.2f}   target {target}")
    varied = statistics.geometric_mean(case.scenarios_us[ASSUMED] for case in record.cases)
    print(f"{'with ' + ASSUMED:34}{varied:10.1f}")
    for reason in sorted({reason for case in record.cases for reason in case.untested}):
        print(f"No real time has tested the model on {reason}.")
    return missed + [f"the geometric mean is over {target}"] * (ours > target)


def errors_of_caches():
    """The largest relative L2 error of each recipe on the first three benchmarks."""
    with tempfile.TemporaryDirectory() as folder:
        create_workspace(Path(folder), starter_files("amd-mixed-mla"))
        with Path(folder, "reference.py").open("a") as file:
            file.write(FLOAT64_ATTENTION)
        workspace = Workspace.find(Path(folder))
        with Session(workspace, OPTIONS) as session:
            for name in CACHES:
                path = resolve_submission(workspace, name)
                cases = session.evaluate(path, workspace.benchmarks[:3]).cases
                yield max(case.relative_error for case in cases)


def main(names):
    missed = []
    for name in names:
        folder, target, published = PROBLEMS[name]
        print(f"\n{folder}")
        with Session(Workspace.find(ROOT / "problems" / folder), OPTIONS) as session:
            tuned = bench(session, "tuned")
            missed += [f"{name}: {each}" for each in table(tuned, target, published)]
            if name != "mla":
                continue
            print(f"\n{'recipe':14}{'cache':8}{'µs estimated':>12}   error against float64 on bf16")
            for (recipe, cache), error in zip(CACHES.items(), errors_of_caches(), strict=True):
                record = tuned if recipe == "tuned" else bench(session, recipe)
                print(f"{recipe:14}{cache:8}{record.geomean_us:12.1f}{error:9.1%}", flush=True)
    if missed:
        sys.exit("\n".join(["", "Missed:", *missed]))


if __name__ == "__main__":
    main(sys.argv[1:] or PROBLEMS)
