"""hipsmith installed outside the checkout, and the docs' own commands run against it.

The new environments borrow torch and the other libraries from the one that runs the tests.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest
from support import ROOT

SAMPLES = ROOT / "tests" / "popcorn" / "data"
STAND_IN = f"""#!{sys.executable}
import pathlib, sys
pathlib.Path(sys.argv[0]).with_name("uploaded").write_bytes(pathlib.Path(sys.argv[-1]).read_bytes())
sys.stdout.buffer.write(pathlib.Path({str(SAMPLES / "c-test-pass.stdout")!r}).read_bytes())
"""


def run(*command, cwd, status=0, path=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["PATH"] = str(path or env["PATH"])
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def install(source, folder):
    """Return the new environment's `bin` folder."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    # A plain path, unlike a site folder, does not bring in the checkout's editable install.
    borrowed = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    (site / "borrowed.pth").write_text("\n".join([sysconfig.get_path("purelib"), *borrowed]))
    flags = [
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
        "--no-compile",
    ]
    python = folder / "bin" / "python"
    run(python, "-m", "pip", "install", *flags, source, cwd=folder)
    assert run(python, "-c", "import hipsmith; print(hipsmith.__file__)", cwd=folder).startswith(
        str(site)
    )
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def tools(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("environment"))


@pytest.fixture
def workspace(tools, tmp_path):
    run(tools / "hipsmith", "init", "mon entrée", cwd=tmp_path)
    return tmp_path / "mon entrée"


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_wheel_installs_one_top_level_name(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"hipsmith"}
    assert not [name for name in names if "__pycache__" in name]


def test_the_tutorial_works_as_written(tools, tmp_path):
    # This folder is the whole PATH, so that no real client is within reach.
    (tools / "popcorn-cli").write_text(STAND_IN)
    (tools / "popcorn-cli").chmod(0o755)
    (tools / "sed").symlink_to(shutil.which("sed"))
    folder = tmp_path
    for step in re.split(r"^\$ ", "".join(blocks("tutorial.md", "console")), flags=re.MULTILINE)[
        1:
    ]:
        command, *shown = step.splitlines()
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
            continue
        status = 1 if command.endswith("# exits 1") else 0
        output = run("/bin/sh", "-c", command, cwd=folder, status=status, path=tools)
        for line in shown:
            assert re.search(".*".join(map(re.escape, line.split("..."))), output), output

    uploaded = (tools / "uploaded").read_text()
    assert uploaded == (folder / "submissions" / "baseline.py").read_text()
    assert re.search(r"waves_k = 2\b", uploaded)


def test_the_examples_of_the_python_api_run(tools, workspace):
    output = run(tools / "python", "-c", "".join(blocks("commands.md", "python")), cwd=workspace)
    assert re.fullmatch(
        r"baseline [\d.]+ \w+\ntuned [\d.]+ \w+\nbaseline True\ntuned True\n", output
    )


def test_two_runs_at_once_share_one_build_and_both_leave_a_record(tools, workspace):
    with (workspace / "kernels" / "gfx950" / "wave_split.hip").open("a") as template:
        template.write(f"// not in the cache yet: {os.urandom(8).hex()}\n")
    command = [tools / "hipsmith", "bench", "baseline", "--case", "m=4,n=64,k=128", "--json"]
    runs = [subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(each.communicate()[0]) for each in runs)
    assert first["passed"] and second["passed"]
    assert first["submission"] == second["submission"]
    stored = workspace.glob(".hipsmith/results/[!.]*.json")
    assert sorted(json.loads(path.read_text())["id"] for path in stored) == sorted(
        [first["id"], second["id"]]
    )


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_a_git_url_runs_a_recipe(tmp_path):
    hipsmith = install(f"git+{ROOT.as_uri()}", tmp_path / "environment") / "hipsmith"
    run(hipsmith, "init", "entry", cwd=tmp_path)
    run(hipsmith, "eval", "baseline", "--case", "m=4,n=64,k=128", cwd=tmp_path / "entry")
