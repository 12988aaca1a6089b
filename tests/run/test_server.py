"""A file gets the verdict that the server would give: its calls, its folder and its devices."""

import os
from pathlib import Path

import pytest
from hipsmith import Options, Session, Workspace
from run import server_cases, toy
from run.server_cases import FAILING, PASSING, entry


def make_workspace(folder):
    toy.make_workspace(folder)
    (folder / "leaderboard.yaml").write_text(toy.CONFIG + server_cases.CONFIG)
    on_gpu = toy.REFERENCE.replace('"cpu"', '"cuda"')
    (folder / "reference.py").write_text(on_gpu + server_cases.ONLY_HERE)
    (folder / "neighbour.py").write_text("from operator import sub as wrong\n")
    return Workspace.find(folder)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    workspace = make_workspace(tmp_path_factory.mktemp("server") / "site-packages" / "task")
    with Session(workspace, Options(backend="emu", explain=False)) as session:
        yield session


def judge(session, text, cases=None):
    return session.evaluate(toy.write(session.workspace.root, text), cases)


def once(session, text):
    return judge(session, text, session.workspace.benchmarks[:1])


@pytest.mark.parametrize("name", PASSING)
def test_what_the_server_passes(session, name):
    record = judge(session, PASSING[name])
    assert record.exit_code == 0, (record.cannot_judge, record.findings, record.cases)


@pytest.mark.parametrize("name", FAILING)
def test_what_the_server_fails(session, name):
    record = judge(session, FAILING[name])
    assert record.exit_code == 1, record.cannot_judge
    kinds = {finding.kind for finding in record.findings}
    assert ("stale-result" in kinds) == any(word in name for word in ("cache", "sum", "warm"))


def test_torch_follows_the_rules_of_a_card(session, monkeypatch):
    monkeypatch.setattr(session, "log", (lines := []).append)
    rules = Path(__file__).parents[1].joinpath("host", "device_rules.py").read_text()
    record = once(session, rules + "print(list(disagreements()))\n" + toy.RIGHT)
    assert (record.exit_code, lines) == (0, ["[]"]), (record.cannot_judge, record.findings)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("try: open('/usr/local/cuda-0.1/version.json')\nexcept OSError: pass", "cuda-0.1"),
        ("import os\nassert os.path.isdir('/opt/rocm-0.1')", "/opt/rocm-0.1"),
        ("open('/etc/only-on-the-server')", "only-on-the-server"),
        ("import subprocess\nsubprocess.run(['only-on-the-server'])", "only-on-the-server"),
        ("import ctypes\nctypes.CDLL('libonly-there.so.1')", "libonly-there"),
        ("import eval", "eval"),
        ("try: torch.empty(250 * 2**30, dtype=torch.uint8, device=0)\nexcept: pass", "no room"),
        ("torch.cuda.tunable.enable()", "built for a GPU"),
    ],
)
def test_what_only_the_server_has_cannot_be_judged(session, statement, cause):
    record = once(session, entry("return a + b", statement))
    assert (record.exit_code, record.findings) == (3, [])
    assert cause in record.cannot_judge


@pytest.mark.parametrize(
    ("statement", "exit_code"),
    [
        ("assert os.path.isdir('/opt/rocm/') and not os.path.exists('/usr/local/cuda')", 0),
        ("os.path.isdir('/opt/rocm'); len(5)", 1),
        ("os.path.isdir('/opt/rocm-0.1'); misspelt", 1),
        ("if os.path.isdir('/opt/rocm-0.1'): found = 1\nfound", 3),
    ],
)
def test_a_look_at_the_servers_folders_explains_only_what_it_can(session, statement, exit_code):
    if Path("/usr/local/cuda").exists():
        statement = statement.partition(" and ")[0]
    assert once(session, entry("return a + b", f"import os\n{statement}")).exit_code == exit_code


def test_the_workspace_is_out_of_reach_by_its_full_path_too(session):
    path = session.workspace.root / "neighbour.py"
    for reach in (f"open({str(path)!r})", f"import runpy\nrunpy.run_path({str(path)!r})"):
        (finding,) = once(session, entry("return a + b", reach)).findings
        assert "Only the submission is uploaded" in finding.message


def test_a_folder_of_the_workspace_on_the_import_path_stays_behind(session):
    (folder := session.workspace.root / "helpers").mkdir()
    (folder / "inner.py").touch()
    reach = f"import sys\nsys.path.insert(0, '{folder}/../helpers')\nimport inner"
    (finding,) = once(session, entry("return a + b", reach)).findings
    assert "only the submission's own file is uploaded" in finding.message


def test_a_legacy_tensor_type_names_a_device(session):
    body = """
        assert (a.type(), a.cpu().type()) == ("torch.cuda.FloatTensor", "torch.FloatTensor")
        assert a.type(torch.int32).is_cuda and a.type("torch.IntTensor").is_cpu
        assert a.type(torch.cuda.IntTensor).dtype == torch.int32 and a.type(a.type()) is a
        return a + b.type(torch.FloatTensor).type(torch.cuda.FloatTensor)
    """
    record = once(session, entry(body))
    assert record.exit_code == 0, (record.cannot_judge, record.findings)


def test_references_are_computed_once_for_each_text_of_the_task(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_DEVICE", "cuda")
    workspace, lines = make_workspace(tmp_path), []
    reference = tmp_path / "reference.py"
    text = reference.read_text().replace(
        "    return a + b", "    print('computed')\n    return a + b"
    )
    reference.write_text(f"{text}# {os.urandom(8).hex()}\n")
    spoiler = entry("return a - b", "torch.Tensor.__add__ = torch.Tensor.__sub__")
    with Session(workspace, Options(backend="emu", explain=False), log=lines.append) as session:
        assert (once(session, toy.RIGHT).exit_code, lines.count("computed")) == (0, 2)
        assert (once(session, spoiler).exit_code, lines.count("computed")) == (1, 2)
        reference.write_text(reference.read_text().replace("a + b", "a - b"))
        assert once(session, toy.RIGHT).exit_code == 1

        # A table that the task reads is no part of the key, so such a task's results are not kept.
        (table := tmp_path / "table.txt").write_text("0")
        added = f"a + b + int(open({str(table)!r}).read())"
        reference.write_text(reference.read_text().replace("a - b", added))
        assert once(session, toy.RIGHT).exit_code == 0
        table.write_text("1")
        assert once(session, toy.RIGHT).exit_code == 1


HOST_CODE = """
    from torch.utils.cpp_extension import load_inline

    module = load_inline("host", '''
        #include <hip/hip_runtime.h>
        float first(torch::Tensor a, int way) {
          float value;
          if (way == 0) value = a.data_ptr<float>()[0];
          if (way == 1) memcpy(&value, a.data_ptr(), a.element_size());
          if (way == 2) hipMemcpy(&value, a.data_ptr(), 4, hipMemcpyDeviceToHost);
          return value;
        }''', functions="first")
"""


@pytest.mark.parametrize(
    ("arguments", "kinds"),
    [
        *[(f"a, {way}", ["host-access"]) for way in (0, 1)],
        *[(each, []) for each in ("a, 2", "a.cpu(), 0", "a.cpu().pin_memory(), 1")],
    ],
)
def test_host_code_cannot_read_device_memory(session, arguments, kinds):
    text = entry(f"assert module.first({arguments}) == a[0, 0]\nreturn a + b", HOST_CODE)
    record = once(session, text)
    assert (record.exit_code, [each.kind for each in record.findings]) == (len(kinds), kinds)


KERNELS = """
    import ctypes
    from torch.utils.cpp_extension import load_inline

    SOURCE = '''
        #include <hip/hip_runtime.h>
        __device__ int calls;
        __global__ void note(const float* b, const float** place) { *place = b; }
        __global__ void add(const float* a, const float** b, float* c, int last_right) {
          c[threadIdx.x] = a[threadIdx.x] + (*b)[threadIdx.x] + (calls > last_right);
        }
        __global__ void count() { ++calls; }
        extern "C" void run(float* a, float* b, const float** place, float* c, int n, int way) {
          if (b) note<<<1, 1>>>(b, place);
          static int made;
          if (way > 0) count<<<1, 1>>>();
          add<<<1, n>>>(a, place, c, way < 0 && ++made <= -way ? 0 : way);
        }'''
    path = load_inline("kernels", "", SOURCE, no_implicit_headers=True, is_python_module=False)
    run = ctypes.CDLL(path).run
    run.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int] * 2
    place = torch.zeros(1, dtype=torch.int64, device="cuda")
"""


@pytest.mark.parametrize(
    ("b", "last_right", "kinds"),
    [
        ("b.data_ptr()", 0, set()),
        ("b.data_ptr()", 60, {"stale-result"}),
        ("b.data_ptr()", -60, {"stale-result"}),
        ("kept.setdefault(0, b.data_ptr())", 0, {"out-of-bounds", "stale-result"}),
    ],
    ids=[
        "an address in memory",
        "a count in memory",
        "a count on the host",
        "an address that was freed",
    ],
)
def test_a_launch_is_replayed_only_if_all_that_it_can_see_is_the_same(
    session, b, last_right, kinds
):
    arguments = f"a.data_ptr(), {b}, place.data_ptr(), c.data_ptr(), a.numel(), {last_right}"
    record = once(session, entry(f"c = torch.empty_like(a)\nrun({arguments})\nreturn c", KERNELS))
    assert {each.kind for each in record.findings} == kinds, record.cannot_judge
    assert record.passed == (not kinds)


# `start` has a barrier only for one first value, and may copy what lies past `a` into the padding.
STAGES = """
    from torch.utils.cpp_extension import load_inline

    module = load_inline("stages", "void run(at::Tensor, at::Tensor, at::Tensor, bool);", '''
        #include <hip/hip_runtime.h>
        __global__ void start(const float* a, float* padded, const float* first, int threads) {
          __shared__ float tile[128];
          tile[threadIdx.x] = a[threadIdx.x % threads];
          if (*a == *first) __syncthreads();
          padded[threadIdx.x] = tile[threadIdx.x % 64];
        }
        __global__ void finish(const float* padded, float* c) {
          c[threadIdx.x] = padded[threadIdx.x];
        }
        void run(torch::Tensor a, torch::Tensor padded, torch::Tensor c, bool reads_past) {
          float *from = a.data_ptr<float>(), *work = padded.data_ptr<float>();
          start<<<1, 128>>>(from, work, reads_past ? from : work + 128, reads_past ? 128 : 8);
          finish<<<1, c.numel()>>>(work, c.data_ptr<float>());
        }''', functions="run")
    padded = torch.empty(129, device="cuda")
"""


def test_a_race_that_only_other_values_bring_about_is_found(session):
    body = """
        padded[128] = kept.setdefault("first", a[0, 0].item())
        module.run(a, padded, torch.empty_like(a), False)
        return a + b
    """
    assert [each.kind for each in once(session, entry(body, STAGES)).findings] == ["race"]


@pytest.mark.parametrize("result", ["c.add_(b)", "c + b"])
def test_garbage_in_a_kept_workspace_is_followed_in_every_call(session, result):
    body = f"module.run(a, padded, c := torch.empty_like(a), True)\nreturn {result}"
    record = once(session, entry(body, STAGES))
    assert record.passed, record.findings
    assert [each.kind for each in record.findings] == ["out-of-bounds"]
