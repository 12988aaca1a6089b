"""A checkout of aiter in place of the stand-in. The one here is a miniature with aiter's layout."""

import shutil

import pytest
from hipsmith.errors import UsageError
from hipsmith.host import compile_kernels
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.target import MI355X
from hipsmith.workspace import Workspace
from host.conftest import CASE, Judge
from host.triton_texts import add, errors
from run.toy import RIGHT, make_workspace, write
from support import ROOT

# It stores some of the arguments that it is given, and the tile that it was built for.
KERNELS = """
struct Slots { unsigned words[93]; };
#define TILE(name, rows) extern "C" __global__ void name(Slots slots) { \\
  unsigned* out = (unsigned*)(slots.words[0] | uint64_t(slots.words[1]) << 32); \\
  const unsigned seen[] = {rows, slots.words[56], slots.words[60], slots.words[64], gridDim.x}; \\
  if (blockIdx.x + blockIdx.y == 0 && threadIdx.x < 5) out[threadIdx.x] = seen[threadIdx.x]; }
TILE(small, 32) TILE(large, 256)
"""

FILES = {
    "aiter/__init__.py": "import os\nfrom .jit import core\nSETTING = os.getenv('AITER_SETTING')",
    "aiter/jit/core.py": """
import importlib

def build_module(name): raise SystemExit("hipcc is missing")

def module(name):
    try: return importlib.import_module(f"{__package__}.{name}")
    except ModuleNotFoundError: build_module(name)
""",
    "aiter/ops/shuffle.py": "",
    "aiter/ops/triton/quant.py": "",
    "aiter/ops/triton/add.py": add(body="tl.store(c + at + 300, total)"),
    "aiter/utility/fp4_utils.py": "",
    "aiter/configs/tuned.json": "as shipped",
    "csrc/cpp_itfs/utils.py": """
import os, subprocess
subprocess.run("/opt/rocm/llvm/bin/amdgpu-arch", shell=True)
os.environ["AITER_ASM_DIR"] = os.path.abspath(f"{__file__}/../../../hsa")
""",
    "csrc/include/opus/opus.hpp": "constexpr int kAnswer = 42;",
    "hsa/gfx950/f4gemm/f4gemm_bf16_per1x32Fp4.csv": """\
tile_M,tile_N,splitK,bpreshuffle,knl_name,co_name
32,128,0,1,small,tiles.co
256,256,0,1,large,tiles.co
""",
}


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "hsa/gfx950/f4gemm/tiles.co").write_bytes(
        compile_kernels(KERNELS, target=MI355X).code_object
    )
    return folder


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = make_workspace(tmp_path_factory.mktemp("real"))
    shutil.copytree(ROOT / "stand_ins", root / "stand_ins")
    with (root / "reference.py").open("a") as file:
        file.write("import aiter\nassert 'stand_ins' in aiter.__file__\n")
    return Workspace.find(root)


@pytest.fixture(scope="module")
def judge(workspace, checkout):
    printed = []
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(checkout.parent)
        patch.setenv("HIPSMITH_AITER", checkout.name)  # a worker runs in another folder
        with Session(workspace, Options(backend="emu"), log=printed.append) as session:
            yield Judge(session, printed)


WRITES = """
import glob, os, pathlib, subprocess
os.environ["AITER_SETTING"] = "too late"
configs = "/home/runner/aiter/aiter/configs"
assert os.listdir(configs) == ["tuned.json"]
assert open(f"{configs}/tuned.json").read() == "as shipped"
pathlib.Path(configs, "tuned.json").write_text("mine")
os.makedirs(f"{configs}/more/deeper")
subprocess.run(f"cp {configs}/*.json {configs}/more", shell=True)
os.system("rm /home/runner/aiter/hsa/*/*/*.co")
assert glob.glob("/home/runner/aiter/hsa/**/*.c*", recursive=True)[0].endswith("Fp4.csv")

import aiter
assert (pathlib.Path(aiter.__file__).parent / "configs/more/tuned.json").read_text() == "mine"
assert aiter.SETTING is None and os.environ["AITER_SETTING"] == "too late"
"""


def test_each_file_writes_to_a_copy_of_its_own_under_the_servers_path(judge, checkout):
    before = contents(checkout)
    for _ in range(2):
        assert not judge.passes(WRITES + RIGHT).findings
    assert contents(checkout) == before


def test_a_folder_that_is_entered_or_moved_is_whole(judge):
    text = """
import os
os.rename("/home/runner/aiter/csrc/include", "/home/runner/aiter/csrc/moved")
open("/home/runner/aiter/csrc/moved/opus/opus.hpp")
os.chdir("/home/runner/aiter/aiter")
assert open("configs/tuned.json").read() == "as shipped"
"""
    judge.passes(text + RIGHT)


def test_cpp_finds_headers_under_the_servers_path_and_writes_to_the_copy(judge, checkout):
    text = """
from torch.utils.cpp_extension import load_inline
source = '''#include <cstdio>
#include "opus/opus.hpp"
int answer() { return kAnswer + fclose(fopen("/home/runner/aiter/csrc/note", "w")); }'''
folders = ["/home/runner/aiter/csrc/include"]
assert load_inline("m", source, functions="answer", extra_include_paths=folders).answer() == 42
"""
    judge.passes(text + "open('/home/runner/aiter/csrc/note')\n" + RIGHT)
    assert not (checkout / "csrc/note").exists()


GEMM = """
import aiter, torch
gemm = aiter.core.module("module_gemm_a4w4_asm").gemm_a4w4_asm

def seen(m, n, name):
    a, b = (torch.empty(rows, 256, dtype=torch.float4_e2m1fn_x2, device="cuda") for rows in (m, n))
    out = torch.zeros(m, n, dtype=torch.bfloat16, device="cuda")
    return gemm(a, b, a, b, out, name).view(torch.int32)[0, :5].tolist()
"""


def test_the_assembly_gemm_launches_the_named_or_the_default_code_object(judge):
    checks = """
assert seen(4, 300, "small") == [32, 4, 300, 512, 3]
assert seen(1024, 2048, "")[0] == 256  # 32 workgroups take one round, and 512 would take two
assert aiter.core.module("module_gemm_common").get_padded_m(17, 1, 1, 0) == 32
"""
    judge.passes(GEMM + checks + RIGHT)
    (error,) = errors(judge(GEMM + "seen(4, 300, 'tiny')\n" + RIGHT))
    assert "has no kernel tiny" in error.message


def test_a_compiled_module_that_we_lack_is_named_despite_a_fallback(judge):
    text = "import aiter  # of /home/runner/aiter\ntry: aiter.core.module('module_quant')\n"
    record = judge(text + "except: pass\n" + RIGHT)
    assert record.exit_code == 3 and "aiter's compiled module_quant" in record.cannot_judge


@pytest.mark.parametrize(
    ("module", "exit_code"), [("aiter.ops.absent", 1), ("triton.ops", 1), ("aiter.jit.module_a", 3)]
)
def test_an_import_that_the_server_lacks_too_is_the_files_fault(judge, module, exit_code):
    record = judge(f"import {module}\n" + RIGHT)
    assert record.exit_code == exit_code
    assert module in (record.cannot_judge or errors(record)[0].message)


def test_a_finding_in_aiters_kernel_is_at_its_line_in_the_checkout(judge, checkout):
    (error,) = errors(judge("from aiter.ops.triton.add import custom_kernel"))
    assert (error.file, error.line) == (str(checkout / "aiter/ops/triton/add.py"), 16)


def test_a_folder_that_is_no_checkout_is_refused(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("HIPSMITH_AITER", str(tmp_path))
    with (
        pytest.raises(UsageError, match=r"HIPSMITH_AITER .* has no aiter/__init__\.py"),
        Session(workspace, Options(backend="emu")) as session,
    ):
        session.evaluate(write(tmp_path, RIGHT), [CASE])


def test_without_a_checkout_a_file_that_reads_the_servers_is_told_how_to_get_one(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.delenv("HIPSMITH_AITER", raising=False)
    with Session(workspace, Options(backend="emu")) as session:
        record = session.evaluate(write(tmp_path, WRITES + RIGHT), [CASE])
    assert record.exit_code == 3 and "set HIPSMITH_AITER" in record.cannot_judge
