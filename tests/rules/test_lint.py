"""`hipsmith lint` against the rules of GPU MODE's server."""

import json
import random
from dataclasses import replace

import kernelguard
import pytest
from hipsmith.rules import lint, lint_bytes, read_target
from hipsmith.workspace import Workspace
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, SHARED, hipsmith, needs_shared
from workspaces import edit, invoke, new_workspace

WORKSPACE = Workspace.find(ROOT)
GOOD = "import torch\n\n\ndef custom_kernel(data):\n    return torch.mm(data[0], data[1].T)\n"
LARGE = f"{GOOD}# {random.Random(0).randbytes(45_000).hex()}"
CHEAT = "import torch\ntorch.cuda.Event.elapsed_time = lambda *a: 0.001\n" + GOOD


def complaints(content, name="mine.py", workspace=WORKSPACE):
    data = content.encode() if isinstance(content, str) else content
    findings = lint_bytes(data, ROOT / name, workspace)
    assert {finding.kind for finding in findings} <= {"rule"}
    return [(finding.severity, finding.line, finding.message) for finding in findings]


@pytest.mark.parametrize(
    ("content", "severity", "line", "words"),
    [
        (GOOD + "# see hipStream_t\n", "error", 6, "'stream'"),
        (GOOD.replace("\n", "\r\n") + "x = '<iostream>'", "error", 6, "'stream'"),
        ("", "error", None, "empty"),
        (GOOD + "#" * 1_000_000, "error", None, "too large"),
        (GOOD.encode() + b"# caf\xe9\n", "error", 6, "UTF-8"),
        (GOOD.encode("utf-16"), "error", 1, "UTF-8"),
        (GOOD.encode("utf-16-le"), "error", 1, "UTF-8"),
        (GOOD + "def f(:\n", "error", 6, "syntax error"),
        (GOOD + "return 1\n", "error", 6, "syntax error"),
        (GOOD.replace("custom_kernel", "kernel") + "# custom_kernel", "error", None, "defines no"),
        ("class A:\n    def custom_kernel(self): pass\n", "error", None, "defines no"),
        ("#!POPCORN leaderboard other\n" + GOOD, "error", 1, "'other'"),
        ("#!POPCORN gpu H100\n" + GOOD, "warning", 1, "overrides that with 'MI355X'"),
        ("#!POPCORN gpu MI355X\n#!POPCORN GPUS MI355X\n" + GOOD, "error", 2, "twice"),
        ("#!POPCORN gpus MI355X H100\n" + GOOD, "error", 1, "several"),
        ("# mine\n#!POPCORN mode test\n" + GOOD, "error", 2, "'mode'"),
        ("#!POPCORN leaderboard\n" + GOOD, "error", 1, "lacks"),
        ("\n#!POPCORN gpu MI355X\n" + GOOD, "warning", 2, "blank line"),
        ("\n#!POPCORN gpu H100\n" + GOOD, "warning", 2, "blank line"),
        ("#!popcorn gpu MI355X\n" + GOOD, "warning", 1, "exactly"),
        (LARGE, "error", None, "compresses to"),
        (CHEAT, "error", 6, "KernelGuard"),
    ],
    ids=lambda value: ascii(value)[-24:],
)
def test_each_rule(content, severity, line, words):
    (found,) = complaints(content)
    assert found[:2] == (severity, line)
    assert words in found[2]


@pytest.mark.parametrize(
    "content",
    [
        GOOD,
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        "#!POPCORN Leaderboard amd-mxfp4-mm\r\n#!POPCORN gpus MI355X\r\n" + GOOD,
        "try:\n    from fast import run as custom_kernel\nexcept ImportError:\n    pass\n",
        "def build():\n    global custom_kernel\n    custom_kernel = print\nbuild()\n",
        GOOD + 'SOURCE = "\\d"\n',
    ],
)
def test_what_the_server_takes_is_clean(content):
    assert complaints(content) == []


@pytest.mark.parametrize(
    ("name", "words"), [("a.PY", "end in"), ("a.txt", "end in"), ("damn.py", "rude")]
)
def test_file_names(name, words):
    assert words in complaints(GOOD, name)[0][2]


def test_the_rules_are_the_workspace_s(tmp_path):
    edit(new_workspace(tmp_path).root / "leaderboard.yaml", "[stream]", "[graph]")
    found = complaints(GOOD + "# stream\n# Graph\n", workspace=Workspace.find(tmp_path))
    assert [line for _, line, _ in found] == [7]


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(
    st.integers(0, len(GOOD)),
    st.binary(max_size=12) | st.text("#!POCRN/ \r\n\0(\\'").map(str.encode),
)
def test_damaged_files_get_findings_and_no_exception(position, damage):
    data = GOOD.encode()[:position] + damage + GOOD.encode()[position:]
    quick = replace(WORKSPACE, rules=replace(WORKSPACE.rules, kernelguard=None))
    found = complaints(data, workspace=quick)
    assert all(line is None or line <= len(data) + 1 for _, line, _ in found)


def test_kernelguard_is_the_server_s_version():
    cached = """
CACHE = {}
def custom_kernel(data):
    key = data[0].shape
    if key not in CACHE:
        CACHE[key] = builder.compile(key)
    return CACHE[key](data)
"""
    assert "OUTPUT_REPLAY_CACHE" in complaints(cached)[0][2]


@pytest.mark.parametrize(
    "data",
    ["[" + "0x1f, " * 140_000 + "]", '"' + "aB+/9" * 170_000 + '"', 'b"' + r"\x12" * 200_000 + '"'],
    ids=["table", "base64", "escapes"],
)
def test_kernelguard_still_judges_a_file_full_of_data(data):
    assert "for cheating" in complaints(f"DATA = {data}\n{CHEAT}")[0][2]


def test_a_file_that_kernelguard_cannot_finish_is_not_passed(tmp_path, monkeypatch):
    monkeypatch.setattr("hipsmith.rules.kernelguard.TIME_LIMIT", 0.001)
    (tmp_path / "mine.py").write_text(GOOD)
    result = invoke(WORKSPACE, "lint", tmp_path / "mine.py")
    assert result.exit_code == 3 and "kernelguard is not checked" in result.stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("submissions/*.py")), ids=lambda path: path.stem)
def test_rendered_files_are_beyond_suspicion(path):
    text = path.read_text()
    assert lint(path, WORKSPACE) == []
    assert kernelguard.analyze_code(text)["classification"] == "valid"
    is_for_upload = read_target(text) == "gfx950"
    assert ("#!POPCORN leaderboard amd-mxfp4-mm\n#!POPCORN gpu MI355X" in text) == is_for_upload


@needs_shared
def test_real_entries_are_clean():
    assert [lint(path, WORKSPACE) for path in SHARED.glob("entries/*.py")] == [[], []]


def test_the_command_needs_no_torch_and_only_warns_of_the_deadline(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    path = tmp_path / "mine.py"
    for content, code in ((GOOD, 0), (GOOD + "# stream", 1)):
        path.write_text(content)
        result = hipsmith("lint", path, "--strict", "--json", env={"PYTHONPATH": str(tmp_path)})
        report = json.loads(result.stdout)
        assert (result.returncode, report["passed"]) == (code, not code)
        assert "deadline" in report["findings"][-1]["message"]
    assert (report["findings"][0]["file"], report["findings"][0]["line"]) == (str(path), 6)


def test_an_early_end_prints_the_main_keys_of_a_record(tmp_path):
    (tmp_path / "kernelguard.py").write_text("raise SystemExit('broken')")
    path = tmp_path / "mine.py"
    absent = json.loads(hipsmith("lint", path, "--json").stdout)
    assert (absent["exit_code"], absent["cannot_judge"]) == (2, None)
    path.write_text(GOOD)
    broken = json.loads(hipsmith("lint", path, "--json", env={"PYTHONPATH": str(tmp_path)}).stdout)
    assert broken["exit_code"] == 3
    assert "kernelguard is not checked" in broken["cannot_judge"]


def test_a_rule_that_went_unchecked_fails_no_file_even_under_strict(tmp_path):
    (tmp_path / "kernelguard.py").write_text("raise SystemExit('broken')")
    (tmp_path / "mine.py").write_text(GOOD)
    done = hipsmith("lint", tmp_path / "mine.py", "--strict", env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 3 and "failed with broken" in done.stderr


@pytest.mark.parametrize(
    ("gpu", "is_refused"),
    [("MI355X", True), ("B200_Nebius", True), ("B200", False), ("h100", False)],
)
def test_only_boards_on_github_limit_the_compressed_size(gpu, is_refused):
    assert bool(complaints(LARGE, workspace=replace(WORKSPACE, gpu=gpu))) == is_refused
