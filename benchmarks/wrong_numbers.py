"""Plants bugs that give wrong numbers, and reports how many get the right pattern, and how soon.

    python benchmarks/wrong_numbers.py [--list FILE.yaml] [--untimed] [WORD ...]

Each bug is judged twice by a new session, as `hipsmith eval` does it: once as usual and once with
the explanation off. The ratio is of their CPU times. Words choose bugs by name.
"""

import argparse
import resource
import tempfile
from collections import Counter
from pathlib import Path

import yaml
from hipsmith import Options, Session, Workspace
from support.planted import ROOT, planted, render_released

BUGS = Path(__file__).with_name("support") / "wrong_numbers.yaml"
RIGHT_SHARE, MOST_SLOWDOWN = 0.9, 3


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)


def timed_eval(workspace, path, cases, *, explain):
    started = cpu_seconds()
    with Session(workspace, Options(backend="emu", explain=explain)) as session:
        session.evaluate(path, cases)
    return cpu_seconds() - started


def fate_of(bug, findings):
    patterns = {each.pattern for each in findings}
    if patterns - {bug["pattern"], None}:
        return "wrong"
    return "right" if bug["pattern"] in patterns else "missed"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*")
    parser.add_argument("--list", type=Path, default=BUGS)
    parser.add_argument("--untimed", action="store_true")
    given = parser.parse_args()
    bugs = yaml.safe_load(given.list.read_text())
    bugs = [bug for bug in bugs if any(word in bug["name"] for word in given.words or [""])]

    workspace, fates, ratios = Workspace.find(ROOT), Counter(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Session(workspace, Options(backend="emu")) as session,
    ):
        released, path = render_released(Path(folder)), Path(folder, "planted.py")
        for bug in bugs:
            path.write_text(planted(bug, released))
            cases = [workspace.parse_case(bug["case"])] if "case" in bug else None
            record = session.evaluate(path, cases)  # which also fills the cache for the timed runs
            findings = [each for each in record.findings if each.kind == "mismatch"]
            fates[fate := fate_of(bug, findings)] += 1
            ratio = ""
            if not given.untimed:
                on, off = (timed_eval(workspace, path, cases, explain=x) for x in (True, False))
                ratios.append(on / off)
                ratio = f" {on / off:.2f}× of {off:.1f} s,"
            print(f"{fate:6}{ratio} {bug['name']} ({bug['pattern']})")
            for each in findings or record.findings:
                print(f"       {each.pattern}: {each.message}", flush=True)

    share = fates["right"] / len(bugs)
    print(
        f"\n{fates['right']} of {len(bugs)} right ({share:.0%}, target {RIGHT_SHARE:.0%}), "
        f"{fates['missed']} without a pattern, {fates['wrong']} wrong (target 0)"
    )
    if ratios:
        print(f"at most {max(ratios):.2f}× the failing eval's CPU time (target {MOST_SLOWDOWN}×)")


if __name__ == "__main__":
    main()
