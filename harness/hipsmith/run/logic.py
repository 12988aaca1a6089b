"""Running the logic of a file for an NVIDIA card on the emulator, and what that says of the card.

The code that runs is another compiler's, for another GPU, on inputs that the CPU drew. So nothing
here is a pass, and a fault is only a warning.
"""

import re
from dataclasses import replace

from hipsmith.host.build.cuda_dialect import has_hip_branch
from hipsmith.results.record import CaseArgs, CaseResult, Finding, LogicCase, LogicRun, Record
from hipsmith.workspace.cases import size_of

SECONDS = 30  # after which no further case is begun

_NOT_PORTABLE = {
    "inline PTX": r"""\b_*asm_*\b[\s\w]*\(\s*\\?"\s*[^"\s\\]|\binline_asm_elementwise\(""",
    "wmma": r"\bwmma::",
    "TMA": r"\bCUtensorMap\b",
    "clusters": r"\b__cluster_dims__|\bthis_cluster\(",
    "a library of NVIDIA's": r"\b(?:cub|thrust|cute|cutlass)::|\bcublas[A-Z]\w+\(",
}
_COMMENT = re.compile(r"(?://|# ).*")
_ONLY_ON_AMD = ("environment", "hazard", "missing-wait", "spill")
_TRITON_ON_AMD = re.compile(r"OutOfResources|was specified but unrecognised|\bgfx\d")
_CUDA_WORDS = {
    r" (?:in|through) `[^`]*`": "",
    r"may still be in another die's L2": "may not be visible yet",
    r"[;,] [^;,]*(?:s_waitcnt|sc1|buffer_wbl2|buffer access).*": "",
    r"`hipsmith debug .*": "",
    r"\bLDS\b": "shared memory",
    r"\bworkgroup(?=s?\b(?!\.\w))": "block",  # but not in a file's name
    r"\bwave\b(?! \d|\.\w)": "warp",
    r"\bhip(?=[A-Z])": "cuda",
}


def obstacle(text: str) -> str | None:
    """What a file has that only a card can run, as far as its text tells."""
    code = "" if has_hip_branch(text) else _COMMENT.sub("", text)
    for name, pattern in _NOT_PORTABLE.items():
        if found := re.search(pattern, code):
            line = 1 + code.count("\n", 0, found.start())
            return f"line {line} uses {name}, which only a card can run"
    return None


def small_cases(cases: list[CaseResult]) -> list[CaseArgs]:
    """The tests, smallest first. Without any, the smallest benchmark."""
    ordered = sorted(cases, key=lambda case: size_of(case.args))
    return [case.args for case in [c for c in ordered if c.phase == "test"] or ordered[:1]]


def conclude(emulated: Record, text: str) -> tuple[LogicRun, list[Finding]]:
    """From the emulator's own record, what holds for the card too."""
    refusal = next(filter(_is_refusal, emulated.findings), None)
    kept = list(filter(_concerns_card, emulated.findings))
    cases = [
        LogicCase(case.args, case.passed, case.message, case.kernels)
        for case in emulated.cases
        if case.passed is not None and not (refusal and not case.passed)
    ]
    wrong = next((case for case in cases if not case.clean), None)
    if wrong and not any(each.severity == "error" for each in emulated.findings):
        kept.append(Finding("mismatch", "error", wrong.message, emulated.submission.path))
    found_fault = any(each.severity == "error" for each in kept)
    findings, stopped = list(map(_for_card, kept)), None
    if refusal:
        where = f"line {refusal.line} of " if refusal.line else ""
        cause = refusal.message.partition("\n")[0]
        stopped = f"{where}{_name(refusal)} does not build for the emulator ({cause})"
    elif emulated.cannot_judge:
        stopped = emulated.cannot_judge.partition("\n")[0].partition(". If ROCm")[0]
    elif cases and len(cases) < len(emulated.cases):
        stopped = f"the larger cases are left out after {SECONDS} s; --case runs one"
    return LogicRun(cases, stopped, _unproven(text) if cases else None, found_fault), findings


def _unproven(text: str) -> str:
    code = "the file's HIP branches" if has_hip_branch(text) else "the source"
    return (
        f"This ran {code} as built for an AMD GPU, and torch on the CPU. It proves nothing about "
        "larger cases, the card's own code and rounding, or races among 64 neighbouring threads."
    )


def _name(finding: Finding) -> str:
    return (finding.file or "the file").rpartition("/")[2]


def _is_refusal(finding: Finding) -> bool:
    """The card's own compiler took the file, so the fault is not the file's."""
    is_amds = finding.kind == "exception" and _TRITON_ON_AMD.search(finding.message)
    return finding.kind == "compile" or bool(is_amds)


def _concerns_card(finding: Finding) -> bool:
    is_amds_race = (finding.kind, finding.severity) == ("race", "warning")  # a wait that ROCm drops
    return not (finding.kind in _ONLY_ON_AMD or is_amds_race or _is_refusal(finding))


def _for_card(finding: Finding) -> Finding:
    """A warning, without the instructions and lanes of a GPU that the file is not for."""
    is_from_kernel = finding.kernel is not None
    message = _in_cuda_words(finding.message) if is_from_kernel else finding.message
    return replace(
        finding,
        severity="warning",
        message=f"on the emulator, {message}",
        advice=_in_cuda_words(finding.advice or "") or None,
        instruction=None,
        wave=None,
        lane=None,
    )


def _in_cuda_words(text: str) -> str:
    for pattern, words in _CUDA_WORDS.items():
        text = re.sub(pattern, words, text)
    return re.sub(
        r"\bwave (\d+)", lambda it: f"warp {2 * int(it[1])} or {2 * int(it[1]) + 1}", text
    )
