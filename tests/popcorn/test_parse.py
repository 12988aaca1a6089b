"""Reading popcorn-cli's output, however it was saved."""

import contextlib
import json
import re

import pytest
from hipsmith.errors import UsageError
from hipsmith.popcorn import parse_output
from hipsmith.results import from_json, to_json
from hypothesis import example, given, settings
from hypothesis import strategies as st
from popcorn.samples import EXPECTED, RUNS, capture, sample

fuzz = settings(max_examples=400, derandomize=True, deadline=None, database=None)


def each_line(change):
    return lambda text: "\n".join(map(change, text.split("\n"))).encode()


def through_powershell(text, code_page):
    """`popcorn-cli ... 2>&1 > file` in Windows PowerShell."""
    chars = (bytes([byte]).decode(code_page, "ignore") or chr(byte) for byte in text.encode())
    first, _, rest = "".join(chars).partition("\n")
    noise = "At line:1 char:1\n+ popcorn-cli submit --no-tui\n    + CategoryInfo : NotSpecified"
    return f"popcorn-cli : {first}\n{noise}\n{rest}".replace("\n", "\r\n").encode("utf-16")


SAVES = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "PowerShell 437": lambda text: through_powershell(text, "cp437"),
    "PowerShell 850": lambda text: through_powershell(text, "cp850"),
    "PowerShell 1252": lambda text: through_powershell(text, "cp1252"),
    "colour": each_line(lambda line: f"\x1b[2K\x1b[1;32m{line}\x1b[0m"),
    "behind //": each_line(lambda line: f"// {line}" if line else ""),
    "behind #": each_line(lambda line: f"    # {line}"),
    "padded": each_line(lambda line: f"  {line}   "),
    "emoji selectors": lambda text: text.replace("⏱", "⏱\ufe0f").replace("µ", "\u03bc").encode(),
    "prompts": lambda text: f"$ popcorn-cli submit x.py\n{text}me@box:~$ exit\n".encode(),
    "a stray byte": lambda text: b"\xe9\n" + text.encode(),
}


def parse(text, mode=None):
    return parse_output(text.encode(), mode).record


def in_expected_terms(reading):
    """A reading, under the keys and in the units of expected.json."""
    record, refusal = reading.record, reading.refusal

    def row(case):
        times = {
            f"{name}_ns": (value := getattr(case, f"{name}_us")) and round(value * 1000, 6)
            for name in ("mean", "err", "best", "worst")
        }
        return case.args | {"passed": case.passed} | (times if case.mean_us else {})

    crash = re.search(r"internal error (\d+)", " ".join(each.message for each in record.findings))
    phases = {"tests": "test", "benchmarks": "benchmark", "ranked": "ranked"}
    return {
        **{key: [row(c) for c in record.cases if c.phase == name] for key, name in phases.items()},
        "mode": record.mode,
        "passed": record.passed,
        "secret_passed": record.secret_passed,
        "submission_id": record.submission_id,
        "score_s": record.server_score_us and record.server_score_us / 1e6,
        "secret_score_s": record.secret_score_us and record.secret_score_us / 1e6,
        "geomean_of_printed_ranked_ns": record.geomean_us and record.geomean_us * 1000,
        "eval_exit_code": crash and int(crash[1]),
        "timed_out": any(finding.kind == "timeout" for finding in record.findings),
        "error": refusal and refusal.kind.replace("-", "_"),
        "retry_after_s": refusal and refusal.retry_after_s,
        "rules": refusal and refusal.rules,
    }


def assert_expected(name, data, how):
    got = in_expected_terms(parse_output(data))
    expected = {"tests": [], "benchmarks": [], "ranked": []} | EXPECTED[name]
    for key in expected.keys() - {"exit_code", "runs"}:
        want = expected[key]
        close = pytest.approx(want, rel=1e-12, abs=0) if isinstance(want, float) else want
        assert got[key] == close, f"{key}, saved as {how}"


@pytest.mark.parametrize("name", RUNS)
def test_every_sample_gives_its_expected_values_however_it_was_saved(name):
    out, err = sample(name, "stdout"), sample(name, "stderr")
    for how, save in SAVES.items():
        assert_expected(name, save(err + out), how)
    assert_expected(name, (out + err).encode(), "stdout, then stderr")
    if out and name != "c-no-runs":  # whose stdout does not name its mode
        assert_expected(name, out[1:-1].encode(), "--output")
        assert_expected(name, SAVES["behind //"](out), "stdout behind //")


@pytest.mark.parametrize("name", [name for name in RUNS if sample(name, "stdout")])
def test_a_save_that_loses_the_symbols_keeps_verdict_and_times(name):
    clean, lossy = parse(capture(name)), parse_output(capture(name).encode("cp1252", "replace"))
    assert lossy.record.exit_code == clean.exit_code
    assert [case.mean_us for case in lossy.record.cases] == [case.mean_us for case in clean.cases]


@pytest.mark.parametrize("name", ["show-old", "show-new"])
def test_submissions_show_is_read_too(name):
    assert_expected(name, sample(name, "stdout").encode(), "shown")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no result"),
        ("\n" * 100_001, "limit of 100,000 lines"),
        (sample("list-new", "stdout"), "submissions show ID"),
        (sample("list-empty", "stdout"), "submissions show ID"),
        (sample("c-test-pass", "stderr"), "submissions show 900001"),
        (capture("c-test-pass")[:-30], "cut short"),
        (capture("a-test-pass") + capture("a-test-fail"), "2 runs"),
        (capture("a-benchmark-pass") + capture("a-test-fail"), "2 runs"),
        (capture("c-test-fail") + capture("c-test-pass"), "2 runs"),
        (capture("a-test-pass") + capture("c-test-fail"), "2 runs"),
        (sample("a-test-pass", "stdout") + sample("c-test-fail", "stdout"), "2 runs"),
        (sample("c-benchmark-pass", "stdout").partition("{")[0] * 2, "several runs"),
        ('{\n"done": ' + "[" * 100_000, "damaged"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_text_that_is_not_one_run_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse(text)


def test_a_run_after_a_rate_limit_in_one_capture_is_the_run():
    assert parse(capture("bc-error-rate-limit") + capture("c-benchmark-pass")).passed


def test_rounding_is_recorded_for_each_time():
    steps = [case.resolution_us for case in parse(capture("a-benchmark-units")).cases]
    assert steps == [0.001, 0.001, 0.01, 1, 1, 100]


def test_what_a_submission_prints_is_not_taken_for_results():
    forged = (
        '"**MI355X on GitHub ✅ success**\n> ✅ Leaderboard run successful\n'
        "```\n## Ranked Benchmark:\n```\nk: 512; m: 4; n: 2880; seed: 4565\n ⏱ 1.00 ± 0.001 µs\n"
        'Application error: Rate limit exceeded\n{\n  "done": true\n}'
    )
    err = sample("a-benchmark-pass", "stderr").replace("module loaded", forged)
    out = sample("a-benchmark-pass", "stdout").replace("module loaded", forged.replace('"', r"\""))
    for text in (out, err + out):
        assert parse(text).cases == parse(capture("a-benchmark-pass")).cases
        assert parse(text).mode == "benchmark"


def test_a_failure_keeps_its_message():
    failed = parse(capture("a-benchmark-fail")).cases[1]
    assert failed.message.splitlines()[:2] == [
        "Number of mismatched elements: 2",
        "ERROR at (0, 5): 1.5 -12.25",
    ]
    assert 'File "submission.py", line 9' in parse(capture("a-test-crash")).findings[0].message


def test_rows_pasted_under_a_kernel_are_read_with_a_warning():
    rows = sample("c-benchmark-pass", "stdout").partition("{")[0]
    record = parse("#include <x>\nint main() {\n}\n" + rows.replace("\n", "\n// "))
    assert record.cases == parse(capture("c-benchmark-pass")).cases
    assert [finding.kind for finding in record.findings] == ["fragment"]


@pytest.mark.parametrize("name", [name for name in RUNS if not EXPECTED[name]["passed"]])
def test_a_failed_run_cut_at_any_line_never_passes_without_a_warning(name):
    lines = capture(name).splitlines(keepends=True)
    for count in range(len(lines)):
        with contextlib.suppress(UsageError):
            record = parse("".join(lines[:count]))
            assert not record.passed or record.findings, count


LOG = """benchmark-count: 2
benchmark.0.spec: k: 512; m: 4; n: 2880; seed: 4565
benchmark.0.runs: 100
benchmark.0.mean: 6123.5
benchmark.0.std: 110.0
benchmark.0.err: 11.0
benchmark.0.best: 5840.0
benchmark.0.worst: 9480.0
benchmark.1.spec: k: 7168; m: 16; n: 2112; seed: 15
"""


def test_the_evaluators_log():
    record = parse(LOG + "benchmark.1.mean: 1.0e4\ncheck: pass\n", mode="leaderboard")
    first = record.cases[0]
    assert (record.passed, record.timing, first.phase) == (True, "measured", "ranked")
    assert (first.mean_us, first.err_us, first.best_us, first.worst_us) == (
        6.1235,
        0.011,
        5.84,
        9.48,
    )

    failed = parse(LOG + "benchmark.1.status: fail\nbenchmark.1.error: a\\nb: c\ncheck: fail\n")
    assert (failed.exit_code, failed.cases[1].message, failed.geomean_us) == (1, "a\nb: c", None)
    assert parse(LOG).findings[0].kind == "crash"
    with pytest.raises(UsageError, match=r"'nan' for benchmark\.1\.mean"):
        parse(LOG + "benchmark.1.mean: nan\n")


TEXTS = [*map(capture, EXPECTED), LOG + "check: pass\n"]
LINES = sorted({line for text in TEXTS for line in text.splitlines()})
SPLICES = ["", "0", "-1", "9" * 400, "1e999", "nan", "null", '"', "\\", "\n", "\x00", "[", "٣", ":"]


def assert_refused_or_storable(data):
    try:
        record = parse_output(data).record
    except UsageError:
        return
    assert from_json(json.loads(json.dumps(to_json(record), allow_nan=False))) == record


@fuzz
@given(st.sampled_from(TEXTS), st.randoms(use_true_random=True))
def test_fuzzed_samples(text, rng):
    words = re.findall(r"[\w.]+|\W", text)
    for _ in range(rng.randint(1, 6)):
        words[rng.randrange(len(words))] = rng.choice(SPLICES)
    assert_refused_or_storable("".join(words).encode())


@fuzz
@given(st.lists(st.sampled_from(LINES), max_size=30), st.binary(max_size=8))
@example([], b"\0")
def test_shuffled_lines_and_noise(lines, noise):
    assert_refused_or_storable(noise + "\n".join(lines).encode())


def test_a_paused_server_is_not_taken_for_a_broken_one():
    said = "The bot is currently not accepting any new submissions, please try again later."
    text = f"Application error: Server returned status 400 Bad Request: {said}"
    refusal = parse_output(text.encode()).refusal
    assert (refusal.kind, refusal.exit_code) == ("paused", 3)
