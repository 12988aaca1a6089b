"""`hipsmith import`, through the command line."""

import json
import os

import pytest
from popcorn.samples import DATA, EXPECTED, RUNS, capture
from run.toy import start
from support import hipsmith


def test_a_failed_run_exits_1_though_the_client_said_success(desk):
    for name in RUNS:
        (desk.root / "run.txt").write_text(capture(name), "utf-16")
        passed = EXPECTED[name]["passed"]
        code = 3 if "rate-limit" in name else 2 if "deadline" in name else 0 if passed else 1
        assert desk.json("import", "run.txt", exit_code=code)["passed"] == passed


def test_ranked_times_give_the_score_and_plain_ones_stay_apart(desk):
    result = desk.json("import", DATA / "a-leaderboard-pass.stdout")
    assert (result["timing"], result["geomean_us"]) == ("leaderboard", pytest.approx(8.88271145))
    assert list(result["cases"][0]["args"]) == ["m", "n", "k", "seed"]

    desk.run("import", DATA / "c-benchmark-pass.stdout", "--name", "plain")
    desk.run("import", DATA / "c-leaderboard-pass.stdout", "--name", "score")
    for other, phase in (("plain", "benchmark"), ("score", "ranked")):
        result = desk.json("diff", "a-leaderboard-pass", other)
        assert [each["phase"] for each in result["records"]] == [phase, phase]
        assert result["score"]["times"][1]["ratio"] == pytest.approx(1)


def test_no_time_is_invented(desk):
    assert "printed no times" in desk.run("import", DATA / "b-benchmark-pass.stdout").stdout
    result = desk.json("import", DATA / "b-benchmark-pass.stdout")
    assert (result["timing"], result["geomean_us"], result["cases"]) == (None, None, [])


def test_a_paste_that_lacks_cases_says_so(desk):
    (desk.root / "two.txt").write_text(capture("a-benchmark-pass").partition("k: 512; m: 32")[0])
    assert "4 of the 6 benchmark cases are not" in desk.run("import", "two.txt").stdout


def test_the_source_is_tied_to_the_record(desk):
    (desk.root / "mine.py").write_bytes(b"code\r\n")
    result = desk.json("import", DATA / "c-test-pass.stdout", "--submission", "mine.py")
    assert result["submission"]["name"] == "mine"
    assert desk.store.source(result["submission"]["sha256"]) == b"code\r\n"


def test_a_rate_limit_is_not_kept_as_a_failure_of_the_file(desk):
    result = desk.run("import", DATA / "a-error-rate-limit.stderr")
    assert "retry in 12 min 16 s" in result.stdout
    assert desk.store.history().entries == []


def test_log_text_stays_text(desk):
    text = capture("c-test-fail").replace("ERROR at", "[red]\x1b]0;title\x07\x07\u202e")
    (desk.root / "run.txt").write_text(text)
    assert r"[red]\x07\u202e (0, 5)" in desk.run("import", "run.txt").stdout


@pytest.mark.parametrize(
    ("data", "cause"),
    [(None, "cannot be read"), (b"\x89PNG\x00\xff", "no result"), (b"x" * 4_000_001, "limit")],
    ids=["absent", "binary", "huge"],
)
def test_a_file_that_is_no_output_exits_2(desk, data, cause):
    if data:
        (desk.root / "run.txt").write_bytes(data)
    result = desk.run("import", "run.txt")
    assert result.exit_code == 2 and "run.txt" in result.stderr and cause in result.stderr


def test_a_closed_pipe_loses_no_record_and_is_not_taken_for_a_failure(desk):
    reader, writer = os.pipe()
    os.close(reader)
    command = start("import", DATA / "c-benchmark-pass.stdout", cwd=desk.root, stdout=writer)
    os.close(writer)
    assert "Error" not in command.communicate()[1]
    assert (command.returncode, len(desk.store.history().entries)) == (141, 1)


def test_a_locale_without_the_micro_sign_still_gets_the_report(desk):
    sample = DATA / "a-leaderboard-pass.stdout"
    done = hipsmith("import", sample, cwd=desk.root, env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0, done.stderr
    assert "geometric mean 8.88" in done.stdout


def test_a_name_is_kept_only_in_a_form_that_diff_can_ask_for(desk):
    sample = DATA / "c-benchmark-pass.stdout"
    assert desk.json("import", sample, "--name", "v2.py")["submission"]["name"] == "v2"
    for name in ("v2~1", "two\nlines"):
        assert (
            "--name" in desk.json("import", sample, "--name", name, exit_code=2)["error"]["message"]
        )


@pytest.mark.parametrize(
    ("error", "kind", "exit_code"),
    [
        ("7 failed: KernelGuard pre-check is unavailable right now.", "server-fault", 3),
        ("7 failed: job interrupted while kernelbot was shutting down", "server-fault", 3),
        ("7 failed: worker crashed while processing submission", "server-fault", 3),
        (
            "7 failed: ranked validation did not complete all public and secret runs",
            "server-fault",
            3,
        ),
        ("7: Failed to trigger GitHub Action.", "server-fault", 3),
        ("7 failed: ranked validation failed on MI355X", "run-failed", 1),
        ("7 completed without a leaderboard score on MI355X", "run-failed", 1),
        ("7 did not pass secret leaderboard validation on MI355X", "secret-failed", 1),
    ],
)
def test_only_the_file_s_own_failure_is_held_against_it(desk, error, kind, exit_code):
    (desk.root / "run.txt").write_text(f"Application error: Submission {error}\n")
    result = desk.run("import", "run.txt", "--json")
    refusal = json.loads(result.stdout)["refusal"]
    assert (refusal["kind"], refusal["exit_code"], result.exit_code) == (kind, exit_code, exit_code)
    assert len(desk.store.history().entries) == (exit_code == 1)


def test_a_record_named_like_a_file_is_found_by_that_name(desk):
    for name in ("a.py", "b.py"):
        desk.run("import", DATA / "c-benchmark-pass.stdout", "--name", name)
    assert len(desk.json("diff", "a.py", "b.py")["records"]) == 2
