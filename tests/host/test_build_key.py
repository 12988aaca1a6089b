"""No edit to a header is missed, however a source reaches it."""

import os
import re

import pytest
from hipsmith.errors import CannotJudgeError
from hipsmith.host.build.headers import header_flags
from hipsmith.host.build.literals import Literals
from hipsmith.host.build.places import Origin
from hipsmith.host.build.sources import Unit, build
from hipsmith.target import MI355X
from hipsmith.toolchain import Clang
from hipsmith.toolchain.device import device_flags, device_ir
from hipsmith.toolchain.front_end import Source, with_its_headers
from support import ROOT

KERNEL = '\nextern "C" __global__ void k(int* p) { *p = VALUE; }'
OPTIONAL = '#if __has_include("{}k.h")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif'


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "a café #1 $x").mkdir()
    return folder


def stored(code):
    (move,) = (each.text for each in code.statements if each.text.startswith("v_mov_b32_e32 v1"))
    return int(move.split()[-1])


def value(text, *flags):
    unit = Unit("source.cu", text + KERNEL, True, flags, is_hipified=True)
    origin = Origin(os.devnull, Literals(b""), os.curdir, None)
    return stored(build([unit], origin, Clang.find(), MI355X, for_host=False).code_object(MI355X))


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("#define STR(x) #x\n#include STR(k.h)", ["-I{}"]),
        ('#include "outer.h"', ["-idirafter", "{}"]),
        ('#/**/inc\\\nlude "{}/k.h"', []),
        ("", ["-imacros", "{}/k.h"]),
        ("", ["-include", "{}/outer.h"]),
        ("#include <k.h>", ["CPATH"]),
    ],
)
def test_an_edit_is_seen(folder, monkeypatch, text, flags):
    if flags == ["CPATH"]:
        monkeypatch.setenv(flags.pop(), str(folder))
    (folder / "outer.h").write_text('\ufeff#include "k.h"\n#include <cuda_runtime.h>\n')
    for number in (1, 2):
        (folder / "k.h").write_text(f"#define VALUE {number}")
        os.utime(folder / "k.h", (0, 0))
        assert value(text.format(folder), *(each.format(folder) for each in flags)) == number


@pytest.mark.parametrize("way", ["searched", "absolute", "shadowing"])
def test_a_file_that_appears_or_goes_is_seen(folder, way):
    (later := folder / "later").mkdir()
    (later / "k.h").write_text("#define VALUE 1")
    arguments = {
        "searched": [OPTIONAL.format(""), f"-I{folder}"],
        "absolute": [OPTIONAL.format(f"{folder}/")],
        "shadowing": ["#include <k.h>", f"-I{folder}", f"-I{later}"],
    }[way]
    assert value(*arguments) == 1
    (folder / "k.h").write_text("#define VALUE 2")
    assert value(*arguments) == 2
    (folder / "k.h").unlink()
    assert value(*arguments) == 1


def test_a_change_between_asking_and_compiling_poisons_nothing(folder):
    def ask():
        text = f'#if __has_include("more.h")\n#endif\n#include "k.h"\n{KERNEL}'
        flags = device_flags([f"-I{folder}", "-D__global__=__attribute__((global))"], clang, MI355X)
        return with_its_headers(lambda headers: Source("a.hip", text, flags, clang, "", headers))

    clang = Clang.find()
    (folder / "k.h").write_text("#define VALUE 1")
    early = ask()
    (folder / "k.h").write_text("#define VALUE 2")
    assert stored(device_ir(early, MI355X).code) == 1
    early = ask()
    (folder / "more.h").touch()
    with pytest.raises(CannotJudgeError, match=r"more\.h appeared while"):
        device_ir(early, MI355X)
    assert stored(device_ir(ask(), MI355X).code) == 2


def test_the_judged_code_is_what_one_plain_build_of_the_whole_file_gives(tmp_path, monkeypatch):
    text = re.search(r'(?s)SOURCE = r"""(.*?)"""', (ROOT / "submissions/tuned.py").read_text())[1]
    origin, clang = Origin(os.devnull, Literals(b""), os.curdir, None), Clang.find()
    unit = Unit("source.cu", text, True, ["-std=c++20"])
    monkeypatch.setenv("HIPSMITH_CACHE", str(tmp_path))
    built = build([unit], origin, clang, MI355X, for_host=False, in_a_hurry=True)

    joined = re.sub("(-include)\n", r"\1", "\n".join(header_flags(text, [])))  # not precompiled
    flags = device_flags(["-std=c++20", *joined.split("\n")], clang, MI355X)
    with monkeypatch.context() as patch:
        patch.setenv("HIPSMITH_CACHE", str(tmp_path / "plain"))
        plain = device_ir(Source(unit.name, text, flags, clang), MI355X).code.elf
    [(ir, _)] = built.device_ir
    for alone in [ir.alone(each[".name"]) for each in plain.kernels]:
        assert len(alone.elf.kernels) == 2 and ir.holds(alone)
    assert built.code_object(MI355X).elf.contents() == plain.contents()
