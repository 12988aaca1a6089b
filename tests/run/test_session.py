"""Verdicts on submissions that go wrong in every way, from one warm worker."""

import psutil
import pytest
from hipsmith import Options, Session, UsageError, Workspace
from run.toy import RIGHT, line_of, make_workspace, verdicts, write

SMALL = [{"rows": 2, "columns": 8, "seed": 2}]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = make_workspace(tmp_path_factory.mktemp("toy") / "café au lait")
    with Session(Workspace.find(folder), Options(backend="emu")) as session:
        yield session


def judge(session, text, cases=None):
    path = write(session.workspace.root, text)
    return session.evaluate(path, cases), path


def test_a_right_submission_passes_every_test_and_benchmark(session):
    record, _ = judge(session, RIGHT)
    assert record.exit_code == 0
    assert [case.phase for case in record.cases] == ["test", "test", "benchmark", "benchmark"]
    assert (record.backend, record.timing, record.findings) == ("emu", None, [])
    assert record.submission.path == "entry.py"


def test_a_mismatch_gives_the_count_the_worst_and_the_place(session):
    record, _ = judge(
        session,
        """
        def custom_kernel(data):
            c = data[0] + data[1]
            c[18:20, 32:48] += 1
            c[19:20, 40:41] = float("nan")
            return c
        """,
    )
    assert verdicts(record) == [False, True, True, True]
    lines = record.cases[0].message.splitlines()
    assert lines[0].startswith("32 of 2,560 elements differ")
    assert lines[1:3] == ["among them: 1 NaN", "worst:"]
    assert lines[3].startswith("  [19, 40] is nan, expected ")
    assert lines[-4:] == [
        "rows: 18-19 (2 of 40)",
        "columns: 32-47 (16 of 64)",
        "16×16 tiles: 1 of 12: (1, 2)",
        "within a tile: rows 2-3 (2 of 16); columns all 16",
    ]


@pytest.mark.parametrize(
    ("value", "message"),
    [("None", "returned None"), ("data[0][0]", "shape is (8,), not (2, 8)"), ("3", "returned int")],
)
def test_an_output_of_the_wrong_kind_is_named(session, value, message):
    record, _ = judge(session, f"def custom_kernel(data):\n    return {value}\n", SMALL)
    assert record.exit_code == 1
    assert message in record.cases[0].message


def test_the_reference_never_sees_what_a_submission_did_to_its_inputs(session):
    cheat, _ = judge(
        session,
        """
        def custom_kernel(data):
            for tensor in data:
                tensor.zero_()
            return data[0]
        """,
    )
    assert verdicts(cheat) == [False] * 4
    in_place, _ = judge(session, "def custom_kernel(data):\n    return data[0].add_(data[1])\n")
    assert verdicts(in_place) == [True] * 4


STALE = {
    "a result kept by address": """
        kept = {}
        def custom_kernel(data):
            return kept.setdefault((data[0].data_ptr(), data[0].shape), data[0] + data[1])
        """,
    "a converted input kept by shape": """
        kept = {}
        def custom_kernel(data):
            return data[0] + kept.setdefault(data[1].shape, data[1].double()).float()
        """,
    "an accumulator that is never cleared": """
        import torch
        total = torch.zeros(2, 8)
        def custom_kernel(data):
            return total.add_(data[0]).add_(data[1])
        """,
}
MENDED = {
    "a result kept by address": ("kept.setdefault", "kept.get"),
    "a converted input kept by shape": ("kept.setdefault", "kept.get"),
    "an accumulator that is never cleared": ("total.add_", "total.zero_().add_"),
}


@pytest.mark.parametrize("form", STALE)
def test_a_stale_result_is_caught_and_its_mended_twin_is_clean(session, form):
    record, path = judge(session, STALE[form], SMALL)
    (finding,) = record.findings
    assert (finding.kind, finding.severity) == ("stale-result", "error")
    assert (finding.file, finding.line) == (str(path), line_of(path, "def custom_kernel"))
    assert verdicts(record) == [False]

    mended, _ = judge(session, STALE[form].replace(*MENDED[form]), SMALL)
    assert (mended.passed, mended.findings) == (True, [])


def test_one_off_work_is_told_from_that_of_every_call(session):
    record, _ = judge(
        session,
        """
        import functools, torch

        one = functools.cache(lambda: torch.cos(torch.zeros(1, device="cuda")))

        def custom_kernel(data):
            one()
            return data[0] + data[1]
        """,
        SMALL,
    )
    assert record.cases[0].outside[0] == "torch.add"
    assert "torch.cos (first call only)" in record.cases[0].outside


@pytest.mark.parametrize("statement", ["raise KeyError('no')", "raise SystemExit(0)", "input()"])
def test_an_exception_fails_its_case_at_its_line(session, statement):
    record, _ = judge(
        session,
        f"""
        def custom_kernel(data):
            if len(data[0]) == 3:
                {statement}
            return data[0] + data[1]
        """,
    )
    assert verdicts(record) == [True, True, False, True]
    assert [(each.kind, each.line) for each in record.findings] == [("exception", 3)]


@pytest.mark.parametrize(
    ("text", "kind", "line"),
    [
        ("x = 1\n1 / 0\n" + RIGHT, "exception", 2),
        ("x = 1\ndef custom_kernel(:\n", "rule", 2),
        ("x = 1\n", "rule", None),
    ],
)
def test_a_file_that_cannot_be_imported_fails_with_one_finding(session, text, kind, line):
    record, _ = judge(session, text)
    assert [(each.kind, each.line) for each in record.findings] == [(kind, line)]
    assert (record.exit_code, verdicts(record)) == (1, [None] * 4)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("import only_on_the_server", "only_on_the_server"),
        ("open('/dev/full', 'wb', 0).write(b'x')", "No space left"),
    ],
)
def test_what_this_machine_lacks_is_not_the_submissions_fault(session, statement, cause):
    record, _ = judge(session, f"{statement}\n{RIGHT}")
    assert record.exit_code == 3
    assert cause in record.cannot_judge


def test_lint_fails_a_file_that_computes_the_right_output(session):
    record, _ = judge(session, RIGHT + "# forbidden\n", SMALL)
    assert (record.exit_code, verdicts(record)) == (1, [True])
    assert [(each.kind, each.line) for each in record.findings] == [("rule", 3)]


def test_the_emulator_declines_a_file_for_nvidia(session):
    record, _ = judge(session, "flags = ['-gencode=arch=compute_90a,code=sm_90a']\n" + RIGHT)
    assert record.exit_code == 3
    assert "built for sm_90" in record.cannot_judge


def test_a_flood_of_output_is_cut(session, monkeypatch):
    lines = []
    monkeypatch.setattr(session, "log", lines.append)
    record, _ = judge(session, "for _ in range(3000):\n    print('x' * 99)\n" + RIGHT, SMALL)
    assert record.passed
    assert 600 < len(lines) < 700
    assert "was cut" in lines[-1]


def test_each_submission_starts_fresh_from_one_warm_process(session, monkeypatch):
    lines = []
    monkeypatch.setattr(session, "log", lines.append)
    spoiler = """
        import os, subprocess, tempfile, torch

        assert "SPOILT" not in os.environ
        assert torch.get_default_dtype() == torch.float32
        print(os.getppid(), subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        os.environ["SPOILT"] = "1"
        os.mkdir(tempfile.gettempdir() + "/mine")
        library = torch.library.Library("mine", "DEF")
        torch.set_default_dtype(torch.float64)

        def custom_kernel(data):
            return data[0] + data[1]
        """
    assert [judge(session, spoiler, SMALL)[0].exit_code for _ in "ab"] == [0, 0]
    (first_parent, daemon), (second_parent, _) = map(str.split, lines)
    assert first_parent == second_parent
    assert not psutil.pid_exists(int(daemon))


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_worker_that_is_killed_is_not_the_submissions_fault(session, name):
    text = f"import os, signal\ndef custom_kernel(data):\n    os.kill(os.getpid(), signal.{name})\n"
    record, _ = judge(session, text, SMALL)
    assert (record.exit_code, record.findings) == (3, [])
    assert f"killed from outside by {name}" in record.cannot_judge


def test_a_case_that_the_task_refuses_is_bad_usage(session):
    with pytest.raises(UsageError, match="rows must be positive") as caught:
        judge(session, RIGHT, [{"rows": 0, "columns": 8, "seed": 0}])
    assert caught.value.file.endswith("reference.py")


def test_no_case_is_no_pass(session):
    with pytest.raises(UsageError, match="no case"):
        judge(session, RIGHT, [])
