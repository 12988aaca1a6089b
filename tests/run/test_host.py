"""`--host`, against a real sshd on loopback. The machine behind it has a pretend card."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from hipsmith import Options, Session, Workspace
from hipsmith.results import Store
from run.toy import RIGHT, eventually, is_gone, line_of, make_workspace, report, start, write
from support import hipsmith
from workspaces import edit

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
ONE_CASE = ("--case", "rows=3,columns=8")
TIMED = (
    "import torch\ndef custom_kernel(data):\n    torch.pretend.now_us += 5\n    return sum(data)"
)
RAISES = "def custom_kernel(data):\n    print('über')\n    raise ValueError('no')\n"
HANGS = "import time\ndef custom_kernel(data):\n    print('begun')\n    time.sleep(50)\n"

pytestmark = pytest.mark.skipif(not SSHD, reason="needs OpenSSH's server; .ci/run installs it")


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ssh")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    settings = [f"ListenAddress=127.0.0.1:{port}", f"HostKey={folder}/host", "PidFile=none"]
    settings += [f"AuthorizedKeysFile={folder}/user.pub", "StrictModes=no"]
    server = psutil.Popen([SSHD, "-D", "-f", os.devnull, *(f"-o{each}" for each in settings)])
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"Host stranger\n User no-such-user\n"
        f"Host *\n HostName 127.0.0.1\n Port {port}\n IdentityFile {folder}/user\n"
        f" UserKnownHostsFile {folder}/known\n BatchMode yes\n"
    )
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
    (folder / "ssh").chmod(0o755)
    eventually(server.net_connections)
    yield folder, server
    server.kill()
    server.wait()


@pytest.fixture
def folder(tmp_path, sshd, card, monkeypatch):
    """A workspace on a machine without a card."""
    before = dict(os.environ)
    card("nvidia")
    there = [f"{name}={value}" for name, value in os.environ.items() if before.get(name) != value]
    monkeypatch.undo()
    command = shlex.join(["env", *there, sys.executable, "-m", "hipsmith"])
    monkeypatch.setenv("HIPSMITH_REMOTE", f"echo Welcome; {command}")
    monkeypatch.setenv("PATH", f"{sshd[0]}{os.pathsep}{os.environ['PATH']}")
    return make_workspace(tmp_path / "my é workspace")


def test_the_record_comes_home_and_only_what_the_run_needs_leaves(folder, tmp_path):
    with (folder / "reference.py").open("a") as reference:
        reference.write("\nopen(os.path.join(os.path.dirname(__file__), 'table.bin')).close()\n")
    for name in ("table.bin", "secret.txt", "other.py"):
        (folder / name).write_text("")
    outside = write(tmp_path, TIMED)
    lines = []
    options = Options(host="rented", backend="gpu", contexts=2, sanitize=False)
    workspace = Workspace.find(folder)
    with Session(workspace, options, log=lines.append) as session:
        (record,) = session.bench([outside], store=(store := Store(workspace.results_dir)))
        assert (record.device, record.timing) == ("Pretend nvidia", "measured")
        assert record.host == "rented"
        assert [case.mean_us for case in record.cases] == [5, 5]
        assert store.load(*store.history().entries).submission.path == str(outside)
        assert store.source(record.submission.sha256) == outside.read_bytes()

        (finding,) = session.evaluate(path := write(folder, RAISES), workspace.tests[1:]).findings
        assert (finding.file, finding.line, lines) == (str(path), line_of(path, "raise"), ["über"])
        (mirror,) = (tmp_path / "cache").glob(f"scratch/*{folder}")
        sent = {path.name for path in mirror.iterdir()} - {"__pycache__"}
        assert sent == {"leaderboard.yaml", "reference.py", "table.bin", "entry.py"}
    assert not mirror.exists()


def test_tune_measures_its_candidates_there(folder):
    edit(folder / "leaderboard.yaml", "MI355X", "H100")
    write(folder, TIMED.replace("+= 5", "+= WAIT") + "\nWAIT = 5  # tune: 4\n")
    flags = ("--host", "rented", "--backend=gpu", "--json")
    tuned = report(hipsmith("tune", "entry.py", *ONE_CASE, *flags, cwd=folder))
    assert (tuned["timing"], tuned["cases"][0]["parameters"]) == ("measured", {"WAIT": 4})


@pytest.mark.parametrize(
    ("host", "command", "remedy"),
    [
        ("stranger", None, "See that `ssh stranger` logs you in"),
        ("-oProxyCommand=false", None, "logs you in"),
        ("rented", "no-such-program", "HIPSMITH_REMOTE="),
        ("rented", "echo hipsmith serves, version 0.0.1; true", "has hipsmith 0.0.1. Install"),
    ],
)
def test_what_is_missing_there_is_exit_3_with_the_remedy(folder, host, command, remedy):
    variables = {"HIPSMITH_REMOTE": command} if command else None
    done = hipsmith("eval", write(folder, RIGHT), f"--host={host}", cwd=folder, env=variables)
    assert done.returncode == 3 and remedy in done.stderr, done.stderr


@pytest.mark.parametrize("killed", ["ssh", "hipsmith"])
def test_a_lost_connection_leaves_nothing_running(folder, sshd, killed):
    flags = ("--host=rented", "--backend=gpu", "--no-sanitize", *ONE_CASE)
    command = start("eval", write(folder, HANGS), *flags, cwd=folder)
    assert any("begun" in line for line in command.stderr)
    here, there = psutil.Process(command.pid), sshd[1].children(recursive=True)
    (ssh,) = here.children()
    assert len(there) > 3
    (ssh if killed == "ssh" else here).kill()
    eventually(lambda: all(map(is_gone, [ssh, *there])), 30)
    _, errors = command.communicate()
    if killed == "ssh":
        assert command.returncode == 3 and "connection to rented was lost" in errors
