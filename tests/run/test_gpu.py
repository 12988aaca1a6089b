"""The gpu back end on a real card, NVIDIA's or AMD's."""

import shutil

import pytest
from hipsmith import Options, Session, Workspace
from hipsmith.run.backends.selection import may_have_gpu
from run.toy import line_of, make_workspace, report, verdicts, write
from support import hipsmith


def has_gpu():
    return may_have_gpu() and pytest.importorskip("torch").cuda.is_available()


pytestmark = pytest.mark.skipif(not has_gpu(), reason="torch finds no GPU here")

ADD = '''
    import ctypes

    import torch
    from torch.utils.cpp_extension import load_inline

    SOURCE = """
    #include <cuda_runtime.h>
    __global__ void add(const float* a, const float* b, float* c, long stride) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        c[i * stride] = a[i] + b[i];
    }
    extern "C" void launch(float* a, float* b, float* c, long rows, long columns, long stride) {
        add<<<rows, columns>>>(a, b, c, stride);
    }
    """
    path = load_inline("add", "", SOURCE, no_implicit_headers=True, is_python_module=False)
    launch = ctypes.CDLL(path).launch
    launch.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_long] * 3

    def custom_kernel(data):
        a, b = data
        c = torch.empty_like(a)
        launch(a.data_ptr(), b.data_ptr(), c.data_ptr(), *a.shape, STRIDE)
        return c
    '''


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = make_workspace(tmp_path_factory.mktemp("toy"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOY_DEVICE", "cuda")
        patch.setenv("HIPSMITH_CACHE", str(folder / "cache"))
        with Session(Workspace.find(folder), Options(flush_gib=0.5)) as session:
            yield session


def submission(session, stride="1", text=ADD):
    return write(session.workspace.root, text.replace("STRIDE", stride))


def test_a_kernel_is_built_checked_and_measured(session):
    (record,) = session.bench([submission(session)])
    assert (record.exit_code, record.backend, record.timing) == (0, "gpu", "measured")
    for case in record.cases:
        assert 3 <= len(case.samples_us) <= 1000
        assert 0 < case.best_us <= case.mean_us <= case.worst_us


def test_a_compile_error_points_at_the_users_line(session):
    path = submission(session, text=ADD.replace("+ b[i]", "+ undeclared"))
    (finding,) = session.evaluate(path).findings
    assert (finding.kind, finding.line) == ("compile", line_of(path, "undeclared"))


def test_a_wild_store_fails_its_case_alone(session):
    record = session.evaluate(submission(session, "2**40 if len(a) == 2 else 1"))
    assert verdicts(record) == [True, False, True, True]
    assert record.findings[0].kind in ("gpu-fault", "crash")  # CUDA, ROCm


def test_an_overrun_and_a_missing_barrier_are_named_at_their_lines(session):
    overruns = submission(
        session, text=ADD.replace("c[i * stride] =", "c[i + 1] = c[i * stride] =")
    )
    record = session.evaluate(overruns)
    lines = {each.line for each in record.findings if each.kind == "out-of-bounds"}
    assert record.exit_code == 1 and line_of(overruns, "empty_like") in lines

    through_lds = "__shared__ float s[64];\n s[63 - threadIdx.x] = 0;\n c[i] = s[threadIdx.x] * 0 +"
    races = submission(
        session, text=ADD.replace("c[i * stride] =", through_lds.replace("\n", "\n    "))
    )
    findings = session.evaluate(races).findings
    if shutil.which("compute-sanitizer") and "environment" not in {f.kind for f in findings}:
        assert line_of(overruns, "s[63") in {each.line for each in findings if each.kind == "race"}


def test_a_profile_has_the_kernel_and_the_card_s_limit(session):
    done = hipsmith(
        "profile", submission(session), "--backend=gpu", "--json", cwd=session.workspace.root
    )
    profile = report(done)["cases"][0]["profile"]
    (kernel,) = profile["kernels"]
    assert (kernel["name"], kernel["launches"], kernel["grid"]) == ("add", 1, [3, 1, 1])
    assert 0 < kernel["time_us"] < 10 and profile["limit_gb_s"] > 100


def test_compiled_functions_and_graphs_work_between_guard_bands(session):
    text = """
        import torch

        @torch.compile
        def add(a, b):
            total = a + b
            total.sum().item()  # breaks the graph
            return total * 1

        def custom_kernel(data):
            total, graph = add(*data), torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                output = total.clone()
            graph.replay()
            return output.clone()
        """
    record = session.evaluate(submission(session, text=text), session.workspace.tests[1:])
    assert record.passed, record
