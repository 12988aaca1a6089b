"""`hipsmith submit`, against a stand-in for popcorn-cli that replays samples."""

import json
import shlex
import signal
import subprocess
import sys
import time

import pytest
from popcorn.samples import EXPECTED, capture, sample

STAND_IN = """#!{python}
import json, sys, time
from pathlib import Path
here = Path(__file__).parent
replies = json.loads((here / "replies.json").read_text())
reply = replies[len(list(here.glob("call-*")))]
sent = dict(args=sys.argv[1:], source=Path(sys.argv[-1]).read_text())
sys.stderr.buffer.write(reply["stderr"].encode())
sys.stderr.flush()
(here / f"call-{{replies.index(reply)}}").write_text(json.dumps(sent))
if "edit" in reply:
    Path(reply["edit"]).write_text("edited meanwhile")
time.sleep(reply.get("seconds", 0))
sys.stdout.buffer.write(reply["stdout"].encode())
sys.exit(reply["exit_code"])
"""
SOURCE = "def custom_kernel(data): ...\n"
DOUBLING = """import torch
def generate_input(size): return torch.rand(size)
def ref_kernel(data): return data * 2
def check_implementation(data, output): return torch.equal(output, data * 2), ""
"""


def replay(name, **changes):
    reply = {stream: sample(name, stream) for stream in ("stdout", "stderr")}
    return reply | {"exit_code": EXPECTED[name]["exit_code"]} | changes


class Client:
    def __init__(self, folder):
        self.folder = folder

    def will(self, *replies, name="popcorn-cli"):
        (self.folder / "replies.json").write_text(json.dumps(replies))
        (self.folder / name).write_text(STAND_IN.format(python=sys.executable))
        (self.folder / name).chmod(0o755)

    @property
    def calls(self):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("call-*"))]


@pytest.fixture(autouse=True)
def client(desk, tmp_path, monkeypatch):
    """The only thing on PATH, so that no test can reach a real client."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    (desk.root / "my kernel.py").write_text(SOURCE)
    return Client(folder)


def submit(*flags, mode="test"):
    return ["submit", "my kernel.py", "--mode", mode, "--force", *flags]


def test_an_upload_keeps_the_raw_output_the_record_and_the_source(desk, client):
    client.will(replay("a-leaderboard-pass"), name="popcorn")
    result = desk.json(*submit(mode="leaderboard"))
    flags = shlex.split(
        "submit --no-tui --leaderboard amd-mxfp4-mm --gpu MI355X --mode leaderboard"
    )
    assert client.calls == [{"args": [*flags, str(desk.root / "my kernel.py")], "source": SOURCE}]
    assert (result["timing"], round(result["geomean_us"], 3)) == ("leaderboard", 8.883)
    assert (desk.root / result["raw_output"]).read_text() == capture("a-leaderboard-pass")
    (entry,) = desk.store.history().entries
    assert desk.store.source(entry.sha256) == SOURCE.encode()


NO_LOGIN = "Application error: Server returned status 401 Unauthorized: Invalid or unauthorized\n"
NO_CONFIG = "Error: Config file not found. Please run `popcorn-cli register` first.\n"


@pytest.mark.parametrize(
    ("reply", "exit_code", "words", "kept"),
    [
        (replay("a-test-fail"), 1, "Testing failed", 1),
        (replay("c-test-crash"), 1, "prints no reason", 1),
        (replay("bc-error-kernelguard"), 1, "OUTPUT_REPLAY_CACHE", 1),
        (replay("bc-error-rate-limit"), 3, "retry in 12 min 16 s", 0),
        (replay("bc-error-deadline"), 2, "the leaderboard is closed", 0),
        (replay("bc-error-deadline", stderr=NO_LOGIN), 2, "not logged in", 0),
        (replay("bc-error-deadline", stderr=NO_CONFIG), 2, "not logged in", 0),
        (replay("bc-error-deadline", stderr="", exit_code=101), 3, "exited with 101", 0),
        (replay("a-test-pass", stdout="a form yet to come"), 3, "output.txt: holds no result", 0),
        (replay("a-test-pass", exit_code=1), 3, "then exited with 1", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_outcome_gets_plain_words(desk, client, reply, exit_code, words, kept):
    client.will(reply)
    result = desk.run(*submit())
    assert result.exit_code == exit_code and words in result.output
    assert len(desk.store.history().entries) == kept
    (output,) = desk.store.folder.glob("uploads/*/output.txt")
    assert output.read_text() == reply["stderr"] + reply["stdout"]


def test_wait_retries_with_the_bytes_that_were_checked(desk, client):
    limited = sample("bc-error-rate-limit", "stderr").replace("736s", "0s")
    edit = str(desk.root / "my kernel.py")
    client.will(replay("bc-error-rate-limit", stderr=limited, edit=edit), replay("c-test-pass"))
    result = desk.run(*submit("--wait"))
    assert result.exit_code == 0 and "trying again in 1 s" in result.stderr
    assert [call["source"] for call in client.calls] == [SOURCE, SOURCE]


def test_a_dry_run_needs_no_client_and_a_real_one_names_it(desk):
    words = shlex.split(desk.run(*submit("--dry-run")).stdout)
    assert (words[0], words[-1]) == ("popcorn-cli", str(desk.root / "my kernel.py"))
    result = desk.run(*submit())
    assert result.exit_code == 3 and "popcorn-cli is not on PATH" in result.stderr


def test_no_run_is_spent_on_a_file_that_the_server_would_refuse(desk, client):
    client.will(replay("c-test-pass"))
    (desk.root / "my kernel.py").write_text(f"# upstream\n{SOURCE}")
    result = desk.run("submit", "my kernel.py", "--mode", "test")
    assert result.exit_code == 1 and "'stream'" in result.stdout and "--force" in result.stderr
    assert client.calls == []


@pytest.mark.parametrize(("answer", "exit_code", "uploads"), [("data * 2", 0, 1), ("data", 1, 0)])
def test_only_a_file_that_evaluates_right_is_sent(desk, client, answer, exit_code, uploads):
    client.will(replay("c-test-pass"))
    (desk.root / "leaderboard.yaml").write_text("name: double\ngpu: MI355X\ntests: [{size: 4}]\n")
    (desk.root / "reference.py").write_text(DOUBLING)
    (desk.root / "my kernel.py").write_text(f"def custom_kernel(data):\n    return {answer}\n")
    result = desk.json("submit", "my kernel.py", "--mode", "test", exit_code=exit_code)
    assert result["backend"] == ("popcorn" if uploads else "emu")
    assert len(client.calls) == uploads


def test_a_hopper_file_never_goes_to_an_mi355x_board(desk, client):
    client.will(replay("c-test-pass"))
    (desk.root / "my kernel.py").write_text(f"# hipsmith target: sm_90\n{SOURCE}")
    result = desk.run(*submit())
    assert result.exit_code == 2 and "sm_90" in result.stderr and "MI355X" in result.stderr
    assert client.calls == []


def test_ctrl_c_keeps_the_output_so_far(desk, client):
    client.will(replay("c-test-pass", seconds=60))
    command = [sys.executable, "-m", "hipsmith", *submit()]
    with subprocess.Popen(command, cwd=desk.root, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(client.folder.glob("call-*")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=30)[1]
    (output,) = desk.store.folder.glob("uploads/*/output.txt")
    assert process.returncode == 130 and str(output) in message
    assert "submissions show 900001" in desk.run("import", output).stderr


@pytest.mark.parametrize(
    ("verdict", "code"),
    [("✅ Profiling successful", 0), ("❌ Running profile failed (timeout)", 1)],
)
def test_a_profile_is_printed_and_its_rows_are_no_cases(desk, client, verdict, code):
    table = "Profiling k: 512; m: 4:\n```\n  k: 1; m: 2\n  gemm<4>  6.1us\n```"
    report = f'\n"**B200 on Modal ✅ success**\n> {verdict}\n\n## {table}"\n'
    client.will(*({"stdout": report, "stderr": name, "exit_code": 0} for name in "ab"))
    result = desk.run(*submit(mode="profile"))
    assert result.exit_code == code and "gemm<4>  6.1us" in result.stdout
    assert client.calls[0]["args"][-2] == "profile"
    if not code:
        record = desk.json(*submit(mode="profile"))
        assert (record["mode"], record["cases"]) == ("profile", [])
        assert record["profile"].startswith("Profiling k: 512; m: 4:")
