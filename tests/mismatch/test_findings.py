"""Bugs planted in real kernels, from `eval` to the finding."""

import runpy
from pathlib import Path

import pytest
import torch
import yaml
from hipsmith import Options, Session, Workspace
from run import toy
from support import ROOT, hipsmith

BUGS = yaml.safe_load((ROOT / "benchmarks/support/wrong_numbers.yaml").read_text())
WORDS = {
    "one workgroup's sums are left out": "never depends on A[0, 512:1024] + [0, 1536:2048]",
    "a row's scales come in the wrong order": "takes the scale for the codes of B[",
    "one wave stores zeros": "the share that wave 3 of each workgroup stores",
    "the last row is not stored": "no kernel stored row 19",
    "bit_cast of a vector's element reads element 0": "multiplies the codes of B[",
    "Triton, A's scales are all those of row 0": "depends on A[0, 0:1024], which it should not",
    "Triton, ties round away from zero": "depends on just the inputs that it should",
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    module = runpy.run_path(str(ROOT / "benchmarks/support/planted.py"))
    released = module["render_released"](tmp_path_factory.mktemp("released"))
    return lambda bug: module["planted"](bug, released)


@pytest.fixture(scope="module")
def session():
    with Session(Workspace.find(ROOT), Options(backend="emu")) as session:
        yield session


def test_each_bug_of_the_benchmark_can_be_planted(planted):
    assert len({planted(bug) for bug in BUGS}) == len(BUGS) >= 20


@pytest.mark.parametrize("name", WORDS)
def test_a_planted_bug_is_explained_at_the_line_that_stores(session, planted, tmp_path, name):
    bug = next(each for each in BUGS if each["name"] == name)
    (path := tmp_path / "planted.py").write_text(planted(bug))
    record = session.evaluate(path, [session.workspace.parse_case(bug["case"])])
    (finding,) = [each for each in record.findings if each.kind == "mismatch"]
    assert finding.pattern == bug["pattern"] and WORDS[name] in finding.message, finding.message
    assert "store" in Path(finding.file).read_text().splitlines()[finding.line - 1]
    assert None not in (finding.workgroup, finding.wave, finding.lane)


IN_TORCH = """
import reference

def custom_kernel(data):
    a = data[0].clone()
    a[:, 384:] = 0
    return reference.ref_kernel((a, *data[1:]))
"""


def test_unread_input_is_found_where_torch_does_the_work(session, tmp_path):
    (path := tmp_path / "in_torch.py").write_text(IN_TORCH)
    record = session.evaluate(path, [session.workspace.parse_case("m=4,n=64,k=512")])
    (finding,) = [each for each in record.findings if each.kind == "mismatch"]
    assert finding.pattern == "unread-input", finding.message
    assert "never depends on A[0, 384:512]" in finding.message


def test_the_hook_agrees_with_the_reference_on_every_layout(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    hook, reference = (runpy.run_path(str(ROOT / f"{n}.py")) for n in ("dependencies", "reference"))
    data = reference["generate_input"](m=3, n=80, k=320, seed=1)
    codes, scales = reference["quantize"](data[1])
    held = dict(zip(("B_q", "B_shuffle", "B_scale_sh"), data[2:], strict=True))
    for column in (0, 17, 79):
        _, values, scale = hook["depends_on"](data, 0, (2, column))
        for name, flat in [("B_q", values), ("B_shuffle", values), ("B_scale_sh", scale)]:
            wanted = (scales if name == "B_scale_sh" else codes)[column]
            assert held[name].view(torch.uint8).flatten()[flat[name]].flatten().equal(wanted)
            _, (rows, starts), width = hook["unshuffle"](data, name, flat[name].flatten())
            assert (rows == column).all() and starts.equal(torch.arange(0, 320, width))


ADD = '''
import torch
from torch.utils.cpp_extension import load_inline

print("imported")
module = load_inline("add", "void add(torch::Tensor a, torch::Tensor b, torch::Tensor c);", """
__global__ void kernel(const float* a, const float* b, float* c) {
  c[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x ^ 1];
}
void add(torch::Tensor a, torch::Tensor b, torch::Tensor c) {
  kernel<<<1, a.numel()>>>(a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>());
}""", functions=["add"])

def custom_kernel(data):
    print("called")
    module.add(*data, c := torch.empty_like(data[0]))
    return c
'''


def test_another_task_with_no_hook_a_broken_one_and_a_dump(tmp_path):
    toy.make_workspace(tmp_path)
    path = toy.write(tmp_path, ADD)
    case = ("--case", "rows=2,columns=8,seed=2", "--json")
    done = hipsmith("eval", path, *case, "--dump", "saved", cwd=tmp_path)
    (finding,) = toy.report(done)["findings"]
    assert (done.returncode, finding["pattern"], done.stderr.count("called")) == (1, None, 1)
    assert finding["line"] == toy.line_of(path, "c[threadIdx.x] =")
    lane = finding["lane"]
    assert f"a[{lane // 8}, {lane % 8}] and b[{lane // 8}, {lane % 8 ^ 1}]" in finding["message"]
    saved = torch.load(tmp_path / "saved/rows=2,columns=8,seed=2.pt")
    a, b = saved["inputs"]["a"], saved["inputs"]["b"]
    assert saved["expected"].equal(a + b)
    assert saved["output"].equal(a + b.view(-1, 2).flip(1).view(2, 8))

    hook = toy.write(tmp_path, "def depends_on(*_):\n    return 1 / 0\n", "dependencies.py")
    done = hipsmith("eval", path, *case, cwd=tmp_path)
    mismatch, warning = toy.report(done)["findings"]
    assert (done.returncode, mismatch["kind"]) == (1, "mismatch")
    assert (warning["file"], warning["line"]) == (str(hook), 2)
    assert "ZeroDivisionError" in warning["message"]
