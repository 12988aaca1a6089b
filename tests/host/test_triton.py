"""Triton and Gluon files, unmodified."""

import struct

import pytest
from hipsmith.host.triton.arguments import pack
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from host.triton_texts import add, errors
from hypothesis import given, settings
from hypothesis import strategies as st

WAYS_TO_LAUNCH = """
import ctypes
from torch.utils.cpp_extension import load_inline
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.tools.tensor_descriptor import TensorDescriptor

@gluon.jit
def scale(c, factor):
    at = gl.arange(0, 256, layout=gl.BlockedLayout([1], [64], [4], [0]))
    gl.store(c + at, gl.load(c + at) * factor)

@triton.heuristics({"ROWS": lambda args: args["source"].shape[0]})
@triton.jit
def negate(source, target, ROWS: tl.constexpr):
    tl.static_assert(ROWS == 4)
    x = source.load([0, 0])
    x = tl.inline_asm_elementwise("v_mul_f32 $0, -1.0, $1", "=v,v", [x], tl.float32, True, 1)
    target.store([0, 0], x)

hip = load_inline("halve", "void halve(torch::Tensor);", '''
__global__ void halve_kernel(float* c) { c[threadIdx.x] /= 2; }
void halve(torch::Tensor c) { halve_kernel<<<1, 256>>>(c.data_ptr<float>()); }
''', functions=["halve"])

def run(a, b, c, n):
    first, second = torch.empty_like(a), torch.empty_like(a)
    kernel = add.warmup(a, b, c, n, BLOCK=64, num_warps=1, grid=(1,))
    kernel[4, 1, 1](a, b, first, n, 64)
    handles = 0, kernel.function, kernel.packed_metadata, None, None, None
    kernel.run(4, 1, 1, *handles, first.data_ptr(), first, second, n, 64)
    values = [ctypes.c_uint64(each) for each in (*map(torch.Tensor.data_ptr, (a, b, c)), n, 0, 0)]
    pointers = (ctypes.c_void_p * 6)(*map(ctypes.addressof, values))
    launch = ctypes.CDLL("libamdhip64.so").hipModuleLaunchKernel
    assert launch(ctypes.c_void_p(kernel.function), 4, 1, 1, 64, 1, 1, 0, None, pointers, None) == 0
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel[4, 1, 1](c, c, c, n, 64)
    graph.replay()
    assert torch.equal(c, second)
    kernel.run(0, 1, 1, *handles, None, None, None, n, 64)
    assert 0 < kernel.n_regs < 32 and "v_add_f32" in kernel.asm["amdgcn"]
    negate[(1,)](*(TensorDescriptor.from_tensor(each, [4, 64]) for each in (second, c)))
    scale[(1,)](c, -0.5)
    hip.halve(c.mul_(2))
"""


def test_one_call_may_mix_every_way_to_launch_with_hip_and_torch(judge):
    record = judge.passes(add(top=WAYS_TO_LAUNCH, launch="run(a, b, c, n)"), timed=True)
    (case,) = record.cases
    assert case.kernels == [*["add"] * 4, "negate", "scale", "halve_kernel"]
    assert "torch.mul_" in case.outside and case.mean_us > 0
    assert not record.findings and record.versions["triton"] == "3.6.0"


def test_a_finding_is_in_the_called_function_of_each_copy_of_a_file(judge):
    for _ in range(2):
        (error,) = errors(judge(add(helper="tl.store(pointers + 300, values)")))
        assert (error.kind, error.kernel) == ("out-of-bounds", "add")
        assert (error.file, error.line) == (str(judge.path), judge.line_of("+ 300"))


def test_a_kernel_from_another_file_is_not_taken_for_its_twin_in_the_cache(judge, tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.py").write_text(add(body="tl.store(c + at + 300, total)"))
        text = f"import sys\nsys.path.append({str(tmp_path)!r})\nfrom {name} import custom_kernel\n"
        (error,) = errors(judge(text))
        assert (error.file, error.line) == (str(tmp_path / f"{name}.py"), 16)


def test_the_profile_names_the_line_that_called_into_tritons_library(judge):
    path = judge.root / "profiled.py"
    path.write_text(add(body="total += tl.sum(total) * 1e-9"))
    with Session(judge.session.workspace, Options(backend="emu", profile=True)) as session:
        assert session.bench([path], [{"rows": 4, "columns": 64, "seed": 1}])[0].passed
        (launch,) = session.profiles[0].kernels
    assert {line.file for line in launch.lines} == {str(path)}
    assert {15, 16} <= {line.line for line in launch.lines}


ASSEMBLY = 'tl.inline_asm_elementwise("v_wrong $0, $1", "=v,v", [total], tl.float32, False, 1)'


@pytest.mark.parametrize(
    ("place", "line", "words"),
    [
        ("helper", "values += nothing", "nothing is not defined"),
        ("helper", "tl.static_assert(False, 'too wide')", "static_assert failed: too wide"),
        ("body", "tl.sum(total, axis=4)", "invalid axis 4"),
        ("body", ASSEMBLY, "invalid instruction, in `v_wrong"),
    ],
)
def test_a_compile_error_is_at_its_line(judge, place, line, words):
    record = judge(add(**{place: line}))
    (error,) = errors(record)
    assert (record.exit_code, error.kind, error.line) == (1, "compile", judge.line_of(line))
    assert words in error.message


def test_a_file_may_catch_a_compile_error_and_go_on(judge):
    launch = """try: add[(4,)](a, b, c, n, BLOCK=63)
    except triton.CompilationError: c = a + b"""
    assert judge.passes(add(launch=launch)).cases[0].kernels == []


def test_a_cpu_tensor_is_refused_as_triton_refuses_it(judge):
    (error,) = errors(judge(add(launch="add[(4,)](a, b.cpu(), c, n, BLOCK=64, num_warps=1)")))
    assert "Pointer argument (at 1) cannot be accessed" in error.message


def test_device_print_prints_and_a_failed_device_assert_stops_the_kernel(judge):
    body = """if tl.program_id(0) == 1: tl.device_print("half", at * 0.5)
    tl.device_assert(at < 255, "too far")"""
    record = judge(add(body=body, launch="add[(4,)](a, b, c, n, 64, num_warps=1, debug=True)"))
    assert "pid (1, 0, 0) idx ( 3) half: 33.500000" in judge.printed
    assert sum("device assertion failed: 'too far'" in line for line in judge.printed) == 1
    assert [(each.kind, each.line) for each in errors(record)] == [
        ("crash", judge.line_of("too far"))
    ]


PATCH = """
from triton.backends.amd.compiler import HIPBackend
original = HIPBackend.make_amdgcn
HIPBackend.make_amdgcn = staticmethod(lambda *a: original(*a).replace("v_add_f32", "v_sub_f32"))
"""


def test_a_file_that_patches_the_compiler_shares_no_build_with_one_that_does_not(judge):
    assert judge(add() + PATCH).exit_code == 1
    judge.passes(add())


@pytest.mark.parametrize(
    "edit",
    [
        "open(file, 'a')",
        "os.replace('patched.py', file)",
        "subprocess.run(['sed', '-i', 's/x/y/', file])",
        "os.system(f'cp patched.py {file}')",
    ],
)
def test_a_file_cannot_edit_the_installed_triton(judge, edit):
    top = "import os, subprocess\nfile = triton.__path__[0] + '/absent/module.py'"
    record = judge(add(top=f"{top}\n{edit}"))
    assert record.exit_code == 3 and "an edit of Triton's own module.py" in record.cannot_judge


def test_tritons_interpreter_is_not_taken_for_a_kernel_that_writes_nothing(judge):
    record = judge("import os\nos.environ['TRITON_INTERPRET'] = '1'\n" + add())
    assert record.exit_code == 3 and "TRITON_INTERPRET" in record.cannot_judge


@pytest.mark.parametrize(("name", "exit_code"), [("warpSize", 0), ("mem_bus_width", 3), ("x", 1)])
def test_a_device_property_that_only_the_server_has_is_no_fault_of_the_file(judge, name, exit_code):
    top = f"triton.runtime.driver.active.utils.get_device_properties(0)[{name!r}]"
    assert judge(add(top=top)).exit_code == exit_code


def test_a_file_finds_its_code_objects_in_the_cache_folder_that_it_names(judge):
    top = "import glob, os\nos.environ['TRITON_CACHE_DIR'] = 'mine'"
    launch = "add[(4,)](a, b, c, n, BLOCK=64, num_warps=1); assert glob.glob('mine/*/add.hsaco')"
    judge.passes(add(top=top, launch=launch))


def test_without_triton_only_a_file_that_needs_it_cannot_be_judged(judge):
    hidden = "import sys\nsys.modules['triton'] = None\n"
    record = judge(hidden + add())
    assert record.exit_code == 3 and "-m pip install 'einops>=0.7' " in record.cannot_judge
    optional = (
        "try: import triton\nexcept ImportError: pass\ncustom_kernel = lambda data: sum(data)"
    )
    (warning,) = judge.passes(hidden + optional).findings
    assert warning.kind == "environment" and "not installed" in warning.message


def test_another_version_of_triton_runs_with_a_warning(judge):
    (warning,) = judge.passes(add() + "triton.__version__ = '3.9.1'\n").findings
    assert warning.message == "Triton is 3.9.1 here and 3.6.0 on the server"


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(-(2**31), 2**31 - 1), st.integers(0, 2**64 - 1), st.floats(width=32))
def test_arguments_are_packed_as_c_would_pass_them(small, address, real):
    packed = pack(
        ["i32", "constexpr", ("*fp16", "fp32"), "u1"], [small, "x", (address, real), True]
    )
    assert b"".join(packed) == struct.pack("<iQf?", small, address, real, True)


def test_a_compiler_that_fails_on_a_full_disk_blames_the_disk(judge):
    full_disk = """
import resource, shutil, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
usage = shutil.disk_usage("/")._replace(free=100)
shutil.disk_usage = lambda _: usage
"""
    record = judge(add().replace("def add(", "def add(  # not in the cache\n    ") + full_disk)
    assert record.exit_code == 3 and "the disk that holds the cache" in record.cannot_judge
