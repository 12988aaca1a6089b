"""Each ctypes structure has the layout that the compiler gives the C++ struct of its name."""

import ctypes
import importlib
import re
from pathlib import Path

import hipsmith
import numpy as np
import pytest
from hipsmith.emulator.native import CORE_DIR
from hipsmith.timing import stats
from hipsmith.timing.native import macros
from hipsmith.toolchain import Clang

PACKAGE = Path(hipsmith.__file__).parent
FIELD = re.compile(r"^ *(\d+) \|( +)(.*?) ?(\w*)(?: \((?:primary )?base\))?$", re.MULTILINE)
TYPES = {"f32": "f4", "f64": "f8", "bool": "b1", "char": "S1", "int": "i4", "size_t": "u8"}


def mirrors(stage):
    """By name, a stage's ctypes structures and NumPy records."""
    found = {"Row": stats._ROW, "Span": stats._SPAN} if stage == "timing" else {}
    for path in (PACKAGE / stage).glob("*.py"):
        if "ctypes.Structure" in path.read_text():
            module = importlib.import_module(f"hipsmith.{stage}.{path.stem}")
            found |= {
                name.lstrip("_"): value
                for name, value in vars(module).items()
                if isinstance(value, type(ctypes.Structure)) and value.__module__ == module.__name__
            }
    return found


def as_dtype(kind):
    if isinstance(kind, np.dtype):
        return kind
    if issubclass(kind, ctypes.Structure):
        names = [name for name, _ in kind._fields_]
        formats = [as_dtype(each) for _, each in kind._fields_]
        offsets = [getattr(kind, name).offset for name in names]
        size = ctypes.sizeof(kind)
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
    if issubclass(kind, ctypes.Array):
        return np.dtype((as_dtype(kind._type_), kind._length_))
    is_number = isinstance(getattr(kind, "_type_", None), str) and kind._type_ not in "zP"
    return np.dtype(kind if is_number else "u8")


def python_fields(dtype, base=0):
    """The offset, name, element type and size of each field, with nested structures flattened."""
    for name in dtype.names:
        kind, offset = dtype.fields[name]
        if kind.names:
            yield from python_fields(kind, base + offset)
        else:
            yield base + offset, name, kind.base.str[1:], kind.itemsize


def cpp_fields(layout):
    rows = FIELD.findall(layout)[1:]
    for (offset, indent, kind, name), following in zip(rows, [*rows[1:], ("", "")], strict=True):
        if len(following[1]) <= len(indent):
            kind = kind.removeprefix("const ").partition("[")[0]
            sized = re.fullmatch(r"([iu])(\d+)", kind)
            known = f"{sized[1]}{int(sized[2]) // 8}" if sized else TYPES.get(kind)
            yield int(offset), name, "u8" if "*" in kind else known


def cpp_layouts(stage, names, folder):
    """Clang's own account of each struct, from one file that includes those that define them."""
    files = sorted((PACKAGE / stage / "core").glob("*pp"), key=lambda path: path.suffix != ".hpp")
    homes = [next(f for f in files if f"\nstruct {name} " in f.read_text()) for name in names]
    lines = [f'#include "{home}"' for home in files if home in homes]
    lines += [f"namespace hipsmith::{stage} {{ static_assert(sizeof({n})); }}" for n in names]
    (folder / "all.cpp").write_text("\n".join(lines))
    clang, figures = Clang.find(), [f"-D{name}={value}" for name, value in macros().items()]
    flags = ["-std=c++20", "-w", "-fsyntax-only", "-Xclang", "-fdump-record-layouts", *figures]
    dump = clang.run([*clang.system_flags, *flags, f"-I{CORE_DIR}", folder / "all.cpp"])
    pattern = r"^ +0 \| struct (?:hipsmith::[^\n]*?)?\b{}\n.*?sizeof=(\d+)"
    return [re.search(pattern.format(name), dump, re.M | re.S) for name in names]


@pytest.mark.parametrize("stage", sorted(each.parent.name for each in PACKAGE.glob("*/core")))
def test_names_offsets_types_and_sizes_agree(stage, tmp_path):
    structures = mirrors(stage)
    assert structures
    for (name, mirror), layout in zip(
        structures.items(), cpp_layouts(stage, structures, tmp_path), strict=True
    ):
        ours, theirs = list(python_fields(as_dtype(mirror))), list(cpp_fields(layout[0]))
        # An array may stand for a struct, and a few names differ: Python reserves `in` and `pass`.
        arrays = [range(at + 1, at + size) for at, _, kind, size in ours if size > int(kind[1:])]
        theirs = [each for each in theirs if not any(each[0] in array for array in arrays)]
        assert [each[0] for each in ours] == [each[0] for each in theirs], name
        shared = {each[1] for each in ours} & {each[1] for each in theirs}
        for (_, own, kind, size), (_, cpp, cpp_kind) in zip(ours, theirs, strict=True):
            assert own == cpp or own not in shared, (name, own)
            assert cpp_kind in (None, kind) or size > int(kind[1:]), (name, own)
        assert as_dtype(mirror).itemsize == int(layout[1]), name
