"""The gpu back end on a pretend card: the order of its steps, its faults and when it is chosen."""

from dataclasses import replace

import pytest
from hipsmith import Options, Session, Workspace
from hipsmith.results import Store
from hipsmith.run.backends import selection as target
from run.toy import RIGHT, make_workspace, report, verdicts, write
from support import hipsmith

ONE_CASE = ("--case", "rows=3,columns=8")

TIMED = """
    import itertools, torch

    times = itertools.cycle({times})
    torch.pretend.note("import {name}")

    def custom_kernel(data):
        torch.pretend.note("call {name}")
        torch.pretend.now_us += next(times)
        return data[0] + data[1]
    """


@pytest.fixture
def folder(tmp_path):
    return make_workspace(tmp_path)


def test_submissions_take_turns_and_each_sample_follows_the_official_steps(folder, card):
    requests = card("amd")
    write(folder, TIMED.format(name="steady", times=[5.0]), "steady.py")
    write(folder, TIMED.format(name="noisy", times=[6.0, 10.0]), "noisy.py")
    done = hipsmith(
        "bench", "steady.py", "noisy.py", *ONE_CASE, "--backend=gpu", "--json", cwd=folder
    )
    steady, noisy = report(done)["records"]
    assert done.returncode == 0
    assert (steady["backend"], steady["timing"], steady["device"]) == (
        "gpu",
        "measured",
        "Pretend amd",
    )
    assert steady["versions"]["rocm"] == "7.1"
    assert steady["batch"] == noisy["batch"] is not None

    assert steady["cases"][0]["samples_us"] == [5.0] * 1000
    (case,) = noisy["cases"]
    assert (case["mean_us"], case["best_us"], case["worst_us"]) == (8.0, 6.0, 10.0)
    assert case["err_us"] == pytest.approx(2 / 999**0.5)

    log = requests()
    flushes = [index for index, request in enumerate(log) if request.startswith("flush")]
    assert len(flushes) == 2 * (10 + 100 + 1000)  # each context's first call, warm-up and samples
    assert (case["contexts"], log.count("import noisy")) == (10, 1 + 10)
    for index in flushes:
        steps = [request.split()[0] for request in log[index - 1 : index + 5]]
        assert steps == ["synchronize", "flush", "record", "call", "record", "synchronize"]
    assert [log[index + 2][5] for index in flushes[-8:]] == list("snnssnns")
    assert len(Store(folder / ".hipsmith" / "results").history().entries) == 2


def test_a_ranked_run_checks_every_call_on_new_inputs(folder, card):
    requests = card("nvidia")
    write(
        folder,
        """
        import torch

        seen = set()
        is_timing = lambda: not torch._C._len_torch_dispatch_stack()

        def custom_kernel(data):
            seen.add(data[0].sum().item())
            torch.pretend.now_us += 5 + len(seen) % 2
            return data[0] + data[1] + (len(data[0]) == 4 and len(seen) > 15 and is_timing())
        """,
    )
    done = hipsmith(
        "bench", "entry.py", "--backend=gpu", "--ranked", "--flush=0.5", "--json", cwd=folder
    )
    result = report(done)
    first, second = result["cases"]
    assert (first["phase"], first["mean_us"], len(first["samples_us"])) == ("ranked", 5.5, 100)
    assert (second["passed"], second["mean_us"]) == (False, None)
    assert "ranked call" in second["message"]
    assert (done.returncode, result["geomean_us"]) == (1, None)
    assert {request for request in requests() if "flush" in request} == {"flush 0.5"}


def test_faults_and_failed_builds(folder, card):
    card("amd")
    faulting = """
        import torch

        def custom_kernel(data):
            if len(data[0]) == 2:
                torch.pretend.fault = "CUDA error: an illegal memory access was encountered"
            return data[1].add_(data[0])
        """
    hiding = """
        from torch.utils.cpp_extension import load_inline
        try:
            load_inline("broken", '''
                int fine;
                int broken = undeclared;
            ''', no_implicit_headers=True, is_python_module=False)
        except Exception:
            pass
        def custom_kernel(data):
            return data[0] + data[1]
        """
    with Session(Workspace.find(folder), Options(backend="gpu")) as session:
        record = session.evaluate(write(folder, faulting))
        assert verdicts(record) == [True, False, True, True]
        assert "illegal memory access" in record.cases[1].message
        assert [each.kind for each in record.findings] == ["input-modified", "gpu-fault"]
        assert record.findings[0].message.endswith("input b")

        (finding,) = session.evaluate(write(folder, hiding)).findings
        assert (finding.kind, finding.file, finding.line) == (
            "compile",
            str(folder / "entry.py"),
            5,
        )
        assert "undeclared" in finding.message

        record = session.evaluate(write(folder, "flags = ['--offload-arch=gfx942']\n" + RIGHT))
        assert record.exit_code == 3
        assert "built for gfx942, but this GPU is Pretend amd (gfx950)" in record.cannot_judge


def test_auto_takes_a_gpu_that_can_run_the_file_and_else_the_emulator(folder, card, monkeypatch):
    card("nvidia")
    monkeypatch.setattr(target, "may_have_gpu", lambda: True)
    with Session(Workspace.find(folder)) as session:
        assert session.evaluate(write(folder, RIGHT)).backend == "gpu"
        monkeypatch.undo()  # the emulator's worker starts without the pretend card
        record = session.evaluate(write(folder, "flags = ['--offload-arch=gfx950']\n" + RIGHT))
        assert (record.backend, record.passed) == ("emu", True)


@pytest.mark.parametrize(
    ("text", "runs_on"),
    [
        ("import torch", {"gfx942", "gfx950", "sm_80", "sm_90"}),
        ("#include <cuda_runtime.h>", {"gfx942", "gfx950", "sm_80", "sm_90"}),
        ("#include <hip/hip_runtime.h>", {"gfx942", "gfx950"}),
        ("__builtin_amdgcn_s_barrier();", {"gfx950"}),
        ("    from aiter import dtypes", {"gfx950"}),
        ('os.environ["PYTORCH_ROCM_ARCH"] = "gfx942"', {"gfx942"}),
        ("'-arch=sm_80' if cuda else '--offload-arch=gfx950'", {"gfx950", "sm_80", "sm_90"}),
        ("# hipsmith target: sm_90\n// as with __builtin_amdgcn_perm", {"sm_90"}),
    ],
)
def test_a_files_text_tells_which_gpus_can_run_it(text, runs_on):
    targets = target.targets_of(text, "gfx950")
    gpus = {"gfx942", "gfx950", "sm_80", "sm_90"}
    assert {gpu for gpu in gpus if target.runs_on(targets, gpu)} == runs_on


def test_the_tasks_own_evaluator_sets_the_flush_the_calls_and_the_budget(folder, card):
    requests = card("nvidia")
    with (folder / "leaderboard.yaml").open("a") as config:
        config.write("\nevaluator: {flush_gib: 0.25, calls: 3, ranked: {samples: 7, seconds: 1}}\n")
    write(folder, TIMED.format(name="row", times=[3.0, 9.0]), "row.py")
    flags = "--backend=gpu", "--ranked", "--contexts=1", "--json"
    record = report(hipsmith("bench", "row.py", *ONE_CASE, *flags, cwd=folder))
    samples = record["cases"][0]["samples_us"]
    assert (len(samples), set(samples)) == (7, {5.0, 7.0})
    last = [request for request in requests() if request != "synchronize"][-6:]
    assert last == ["flush 0.25", "record", *["call row"] * 3, "record"]


def test_a_stand_ins_time_is_not_measured(folder, card):
    card("amd")
    (folder / "stand_ins").mkdir()
    write(folder / "stand_ins", "def add(a, b):\n    return a + b\n", "only_there.py")
    write(folder, "import only_there\ndef custom_kernel(data):\n    return only_there.add(*data)\n")
    done = hipsmith("bench", "entry.py", *ONE_CASE, "--backend=gpu", "--json", cwd=folder)
    record = report(done)
    assert (done.returncode, record["timing"], record["cases"][0]["passed"]) == (3, None, True)
    assert "only_there.add" in record["cannot_judge"]


def test_host_code_that_the_server_s_longer_flush_hides_is_not_timed(folder, card):
    card("nvidia")
    slow_host = """
        import torch

        def custom_kernel(data):
            card = torch.pretend
            card.host_us = 3000
            card.now_us += 5 + max(card.host_us - card.flushed_us, 0)
            return data[0] + data[1]
        """
    options = Options(backend="gpu", contexts=1, second_call=False)
    path, workspace = write(folder, slow_host), Workspace.find(folder)
    with Session(workspace, options) as session:
        (record,) = session.bench([path, path], workspace.benchmarks[:1])[1:]
    assert record.cases[0].samples_us == [5, 5, 5]

    # What outlasts the server's own flush counts, but a sample is retaken before it does.
    slower_once = slow_host.replace("= 3000", "= next(HOST_US, 1020)").replace(
        "import torch", "import torch; HOST_US = iter([1] * 5 + [1500])"
    )
    workspace = replace(workspace, evaluator=replace(workspace.evaluator, flush_gib=0.25))
    with Session(workspace, options) as session:
        (record,) = session.bench([write(folder, slower_once)], workspace.benchmarks[:1])
    assert set(record.cases[0].samples_us) == {5, 25}
