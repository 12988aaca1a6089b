"""Plants faults in working submissions, and reports the share of the harmful ones that is caught.

A mutant counts as harmful unless it does not compile, launches exactly the same instructions, or
is listed as harmless, with the reason, in `support/survivors.yaml`. It is caught if the sanitizer
reports an error that the original does not have, or the output is wrong.

Arguments narrow the run to the subjects and mutations whose names hold them, such as `triton`.
"""

import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import yaml
from hipsmith.errors import SubmissionError
from hipsmith.run.options import Options
from support.in_process import ENTRIES, ROOT, Bench

SURVIVORS = Path(__file__).with_name("support") / "survivors.yaml"
SHIFTS_PER_SUBJECT = 12
TRITON = Path(__file__).with_name("support") / "triton_two_kernels.py"
# Each subject's cases (m, n, k) reach all of its kernels and fill all of its arrays.
RAGGED = [(20, 192, 4416), (48, 128, 1024)]
SUBJECTS = {
    **{
        ROOT / f"submissions/{name}.py": RAGGED
        for name in ("baseline", "shared_a", "grid_split", "producer_consumer")
    },
    ENTRIES / "entry_721028.py": [
        (8, 2112, 7168),
        (64, 7168, 2048),
        (256, 3072, 1536),
        (20, 128, 512),
        (20, 128, 1536),
        (20, 128, 4096),
    ],
    ENTRIES / "entry_568320.py": [(20, 128, 7168), (256, 3072, 512)],
    TRITON: [(20, 192, 832)],
}

_DECLARATION = r"^\s*(?:__shared__ |alignas\(\d+\) |volatile )*[\w:]+(?:<[\w:<>, ]+>)? \w+"
HIP_OPERATORS = {
    "drop a barrier": (r"\b(?:__syncthreads|\w*_barrier)\(\);", ";"),
    "drop a wait": (r'wait_for_\w+<.*>\(\);|asm volatile\("s_waitcnt.*\);|while \(.*\) \{\}', ";"),
    "drop a fence": (r"\b(?:__builtin_amdgcn_fence|__threadfence)\(.*\);", ";"),
    "shrink an array": (
        r"^(\s*(?:__shared__|alignas\(\d+\)) [\w:<>]+ \w+\[)([^\]]+)\]",
        r"\1(\2) - 1]",
    ),
    "shift an index": (r"(?<=[\w\])])\[([^\[\]]*[a-z][^\[\]]*)\]", r"[(\1) + 1]"),
    "drop an initialiser": (
        r"^(\s*(?!const|static|return|else)[\w:<>]+ \w+(?:\[[^\]]*\])*) = \{?[0.f, ]*\}?;",
        r"\1;",
    ),
}
TRITON_OPERATORS = {
    "drop a mask": (
        r"(tl\.load\(.*|tl\.store\(.*), (?:inside(?:\[.*\])?|\w+ < [^,()]*)(?:, [\d.]+)?\)",
        r"\1)",
    ),
    "shift an index": (r"tl\.(?:arange|program_id)\([^()]*\)", r"(\g<0> + 1)"),
}


@dataclass(frozen=True)
class Mutant:
    operator: str
    line: int
    changed: str  # the line, after the change


def mutants(lines, is_triton):
    found = defaultdict(list)
    for number, line in enumerate(lines):
        is_code = line.rstrip().endswith((";", "{", "}")) and not line.lstrip().startswith("//")
        operators = TRITON_OPERATORS if is_triton else HIP_OPERATORS if is_code else {}
        for operator, (pattern, replacement) in operators.items():
            skipped = (
                re.match(rf"{_DECLARATION}(\[[^\]]*\])+", line) if "shift" in operator else None
            )
            for match in re.compile(pattern).finditer(line, skipped.end() if skipped else 0):
                changed = line[: match.start()] + match.expand(replacement) + line[match.end() :]
                found[operator].append(Mutant(operator, number, changed))
    shifts = found["shift an index"]
    found["shift an index"] = random.Random(0).sample(shifts, min(SHIFTS_PER_SUBJECT, len(shifts)))
    return [mutant for group in found.values() for mutant in group]


def judge(bench, path, cases):
    """The code that was launched, the kinds of error in each case, and whether all were right."""
    bench.backend.load(path)
    code, errors, right = [], set(), True
    for m, n, k in cases:
        outcome = bench.run({"m": m, "n": n, "k": k, "seed": 1}, sanitize=True)
        for launch in (each.launch for each in outcome.launches):
            text = [each.name if each.target else each.text for each in launch.kernel.instructions]
            code.append((text, launch.lds_bytes, launch.grid))
        errors |= {(m, n, k, f.kind) for f in outcome.call.findings if f.severity == "error"}
        right &= outcome.right
    return code, errors, right


def fates(bench, path, cases, folder):
    lines = path.read_text().splitlines()
    chosen = [
        mutant
        for mutant in mutants(lines, path == TRITON)
        if all(word in f"{path.stem} {mutant.operator}" for word in sys.argv[1:])
    ]
    if not chosen:
        return
    original, own_errors, right = judge(bench, path, cases)
    if not right:
        sys.exit(f"{path.name} is wrong before any mutation")
    for number, mutant in enumerate(chosen):
        copy = folder / f"{path.stem}_{number}.py"
        copy.write_text(
            "\n".join([*lines[: mutant.line], mutant.changed, *lines[mutant.line + 1 :]])
        )
        try:
            code, errors, right = judge(bench, copy, cases)
        except SubmissionError:
            continue
        if code != original:
            yield (
                mutant,
                "sanitizer" if errors - own_errors else "survived" if right else "output only",
            )


def explain(path, mutant):
    """Print why a mutant survived, and return whether that makes it harmless or missed."""
    for entry in yaml.safe_load(SURVIVORS.read_text()):
        is_here = (
            mutant.line + 1 in entry.get("lines", ()) or entry.get("text", "\n") in mutant.changed
        )
        if (entry["in"], entry["mutation"]) == (path.stem, mutant.operator) and is_here:
            break
    else:
        entry = {"harmless": False, "why": f"unexplained: {mutant.changed.strip()}"}
    fate = "harmless" if entry["harmless"] else "missed"
    print(
        f"{fate}: {path.stem}:{mutant.line + 1}, {mutant.operator}\n    {entry['why']}", flush=True
    )
    return fate


def main():
    bench, counts = Bench(Options(timeout=20)), defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder:
        for path, cases in SUBJECTS.items():
            if not path.exists():
                print(f"{path.stem}: skipped, as {path.parent} is absent")
                continue
            for mutant, fate in fates(bench, path, cases, Path(folder)):
                counts[mutant.operator][explain(path, mutant) if fate == "survived" else fate] += 1
    summarize(counts)


def summarize(counts):
    columns = ("sanitizer", "output only", "missed", "harmless")
    total = sum(counts.values(), Counter())
    print(f"\n{'':20}" + "".join(f"{column:>13}" for column in columns))
    for name, row in [*counts.items(), ("all", total)]:
        print(f"{name:20}" + "".join(f"{row[column]:13}" for column in columns))
    caught = total["sanitizer"] + total["output only"]
    harmful = caught + total["missed"]
    print(f"caught {caught} of {harmful} harmful mutants: {caught / harmful:.1%} (target 99%)")


if __name__ == "__main__":
    main()
