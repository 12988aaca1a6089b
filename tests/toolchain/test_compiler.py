"""Building libraries, choosing a compiler, and `hipsmith doctor`."""

import ctypes
import json

import pytest
from hipsmith.host import compile_kernels
from hipsmith.target import MI355X
from hipsmith.toolchain import Clang, ToolError, build_library
from run.toy import make_workspace
from workspaces import invoke


def wrapper(folder, script):
    """A compiler that is no zig, as ROCm's is not."""
    path = folder / "clang++"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_only_files_whose_headers_changed_are_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("HIPSMITH_CACHE", str(tmp_path / "cache"))
    files = {
        "a.cpp": '#include "outer.h"\nint b(); extern "C" int a() { return N + b(); }',
        "b.cpp": "int b() { return *new int(10); }",
        "outer.h": '#include "inner.h"',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    steps = []
    for number, expected in ((1, [0, 1, 2, 3]), (2, [0, 1]), (2, [])):
        (tmp_path / "inner.h").write_text(f"#define N {number}")
        steps.clear()
        sources = sorted(tmp_path.glob("*.cpp"))
        library = build_library(sources, progress=lambda done, _: steps.append(done))
        assert (ctypes.CDLL(library).a(), steps) == (10 + number, expected)


def test_device_code_keeps_inline_stacks_and_an_assemblers_error_names_the_source():
    source = '__device__ void f() {\n  asm volatile("TEXT");\n}\n__global__ void k() { f(); }'
    code = compile_kernels(source.replace("TEXT", "s_nop 3"), target=MI355X)
    (written,) = (each for each in code.statements if each.handwritten)
    assert written.text == "s_nop 3"
    assert written.location == (("source.hip", 2, 3), ("source.hip", 4, 23))
    assert code.code_object[:4] == b"\x7fELF" and "define" in code.lowered_ir
    with pytest.raises(ToolError, match=r"source.hip:2:3: error: invalid instruction.*`s_nap 3`"):
        compile_kernels(source.replace("TEXT", "s_nap 3"), target=MI355X)


def test_doctor_runs_a_kernel_with_the_compiler_that_is_named(tmp_path):
    bundled = Clang.find()
    resources = f'[ "$1" = -print-resource-dir ] && exec echo "{bundled.builtin_headers.parent}"'
    renamed = f'[ "$1" = --version ] && exec echo "AMD clang version 21 {tmp_path.name}"'
    clang = wrapper(tmp_path, f'{resources}\n{renamed}\nexec "{bundled.command[0]}" clang "$@"')
    root = make_workspace(tmp_path / "task")
    done = invoke(None, "doctor", "--json", "--clang", clang, "--workspace", root)
    facts = json.loads(done.stdout)
    assert (done.exit_code, facts["problems"], facts["workspace"]["name"]) == (0, [], "toy")
    assert facts["clang"].startswith("AMD clang")
    assert "v_mfma_scale_f32_16x16x128_f8f6f4" in facts["instructions"]


@pytest.mark.parametrize(
    ("script", "code", "words"),
    [
        ("echo gcc 12", 2, "is not clang"),
        (
            "echo clang version 9 has no gfx950; [ $# = 1 ]",
            3,
            "no gfx950",
        ),
    ],
)
def test_doctor_names_a_compiler_that_cannot_work(tmp_path, script, code, words):
    done = invoke(None, "doctor", "--clang", wrapper(tmp_path, script))
    assert done.exit_code == code and words in done.output
