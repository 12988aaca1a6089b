"""`tune` and `diff` on plain files: marks, merging, and explaining a difference."""

import json

import pytest
from hipsmith.errors import UsageError
from hipsmith.merge import Variant, merge
from hipsmith.tune.marks import MarkedFile, find_marks
from hypothesis import given, settings
from hypothesis import strategies as st
from support import hipsmith
from workspaces import SAVED_FORMS, edit, invoke, new_workspace

# Each size waits for a time of its own, which is least at another value of WAIT.
SUBMISSION = '''\
#!POPCORN leaderboard vector-add
import ctypes

import torch
from torch.utils.cpp_extension import load_inline

THREADS = 64  # tune: 64
SOURCE = f"""
#include <hip/hip_runtime.h>
constexpr int WAIT = 0;  // tune: 1, 2
__global__ void add(const float* x, const float* y, float* out, int size) {{
  int at = blockIdx.x * {THREADS} + threadIdx.x;
  if (size == (WAIT == 1 ? 256 : 128))
    for (int i = 0; i < 20; ++i) __builtin_amdgcn_s_sleep(15);
  if (at < size && WAIT) out[at] = x[at] + y[at];
}}
extern "C" void run(float* x, float* y, float* out, int size) {{
  add<<<(size + {THREADS} - 1) / {THREADS}, {THREADS}>>>(x, y, out, size);
}}
"""
library = ctypes.CDLL(
    load_inline("add", "", SOURCE, is_python_module=False, no_implicit_headers=True)
)


def custom_kernel(data):
    out = torch.empty_like(data[0])
    library.run(*(ctypes.c_void_p(each.data_ptr()) for each in (*data, out)), out.numel())
    return out
'''


@pytest.fixture
def root(tmp_path):
    new_workspace(tmp_path, "minimal")
    edit(tmp_path / "leaderboard.yaml", "size: 65536", "size: 128")
    edit(tmp_path / "leaderboard.yaml", "size: 1048576", "size: 256")
    return tmp_path


def report(root, *args):
    done = hipsmith(*args, "--json", cwd=root)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_file_that_fails_as_it_stands_is_tuned_into_one_with_each_shape_s_winner(root):
    (root / "mine.py").write_bytes(SAVED_FORMS["crlf"](SUBMISSION))
    tuned = report(root, "tune", "mine.py", "-o", "best.py", "--jobs", "1", "--backend", "emu")
    assert [case["parameters"]["WAIT"] for case in tuned["cases"]] == [1, 2]
    assert [case["before_us"] for case in tuned["cases"]] == [None, None]
    assert (root / "best.py").read_text().startswith("#!POPCORN leaderboard vector-add\n")
    timed = report(root, "bench", "best.py", "--backend", "emu")
    expected = [case["mean_us"] for case in tuned["cases"]]
    assert [case["mean_us"] for case in timed["cases"]] == pytest.approx(expected)


def test_a_file_with_untimed_work_is_tuned_but_gains_nothing_by_leaving_out_more(root):
    text = SUBMISSION.replace("WAIT = 0;  // tune: 1, 2", "WAIT = 1;")
    text = text.replace("i < 20; ++i)", "i < {PAUSES}; ++i)")
    text = text.replace("THREADS = 64  # tune: 64", "THREADS = 64\nPAUSES = 20  # tune: 0, 10")
    untimed = "    data[0].cumsum(0) if PAUSES else data[0].sort()\n"
    (root / "mine.py").write_text(text.replace("    out = ", f"{untimed}    out = "))
    tuned = report(root, "tune", "mine.py", "--case", "size=256", "--jobs", "1", "--backend", "emu")
    assert tuned["partial"] and tuned["cases"][0]["parameters"] == {"PAUSES": 10}


def test_diff_explains_two_plain_files_and_merges_their_best_shapes(root):
    for name, wait in (("one.py", 1), ("stream_k.py", 2)):  # a word that the server bans
        (root / name).write_text(SUBMISSION.replace("WAIT = 0", f"WAIT = {wait}"))
    report(root, "bench", "one.py", "stream_k.py", "--backend", "emu")
    result = report(root, "diff", "one.py", "stream_k.py", "--explain", "-o", "both.py")
    figures = {each["name"]: each["values"] for each in result["explanations"][0]["figures"]}
    assert figures["WAIT"] == [1, 2]
    assert figures["total"][0] < figures["total"][1]
    assert figures["read by lanes"] == [2 * 4 * 128] * 2
    assert figures["LDS cycles lost to bank conflicts"] == [0, 0]
    assert result["merged"]["passed"] and len(result["merged"]["cases"]) == 4
    assert "if shapes == [[" in (root / "both.py").read_text()


def test_files_that_do_not_survive_merging_make_diff_fail(root):
    by_name = SUBMISSION.replace("library.run", 'globals()["library"].run')
    for name, wait in (("one.py", 1), ("two.py", 2)):
        (root / name).write_text(by_name.replace("WAIT = 0", f"WAIT = {wait}"))
    report(root, "bench", "one.py", "two.py", "--backend", "emu")
    done = hipsmith("diff", "one.py", "two.py", "-o", "both.py", "--json", cwd=root)
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (1, False)


@pytest.mark.parametrize(
    ("line", "name", "choices", "present"),
    [
        ("constexpr int WAVES = 16;  // tune: 4, 8", "WAVES", "4 8 16", "16"),
        ("#define BK 0x80u /* tune: 256, 128 */", "BK", "0x80u 256", "0x80u"),
        ("#pragma unroll 4  // TUNE: 1,2,", "unroll", "1 2 4", "4"),
        ("BLOCK: tl.constexpr = 32  # tune: [64, 32] (rows)", "BLOCK", "32 64", "32"),
        ("    go(x, num_warps=4)  # tune: 8  # noqa", "num_warps", "4 8", "4"),
        ("    'cache': None,  # tune: '.cg', '.ca'", "cache", "'.cg' '.ca' None", "None"),
        ("constexpr bool kSwap{true};  // tune: false", "kSwap", "false true", "true"),
        ("float bias = -1.5f;  // tune: 0, -2", "bias", "-2 -1.5f 0", "-1.5f"),
        ("int last = stages - 1;  // tune: 2", "last", "1 2", "1"),
        ("int WAVES = 4;  // 2 rows each, it's so  // tune: 8", "WAVES", "4 8", "4"),
        ("HALF = K // 2  # of 64  # tune: 4", "HALF", "2 4", "2"),
    ],
)
def test_constants_as_people_write_them(line, name, choices, present):
    (mark,) = find_marks(f"first\n{line}\n# OLD = 1  # tune: 2", "a.py")
    assert (mark.name, mark.line, mark.choices) == (name, 2, tuple(choices.split()))
    assert line[mark.span[0] - 6 : mark.span[1] - 6] == mark.choices[mark.present] == present


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1\n", "nothing to tune"),
        ("\n// tune: 2, 4\nint x = 1;", "a.py:2: `tune:` must follow its constant"),
        ("int x = 2 * WAVE;  // tune: 2, 4", "must follow its constant"),
        ("x = 1  # tune: 2 to 8", "commas"),
        ("x = 1  # tune: 1\n" * 65, "at most 64"),
    ],
)
def test_a_bad_mark_is_refused_at_its_line(tmp_path, text, cause):
    (tmp_path / "a.py").write_text(text)
    result = invoke(new_workspace(tmp_path / "w", "minimal"), "tune", tmp_path / "a.py")
    assert result.exit_code == 2 and cause in result.stderr


def test_a_file_written_by_hand_is_not_replaced(tmp_path):
    (tmp_path / "a.py").write_text(SUBMISSION)
    workspace = new_workspace(tmp_path / "w", "minimal")
    result = invoke(workspace, "tune", tmp_path / "a.py", "-o", tmp_path / "a.py")
    assert (result.exit_code, (tmp_path / "a.py").read_text()) == (2, SUBMISSION)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(["x = ", "4", "-", "'a'", ", ", ";", ")", " # tune: ", "\n", "é"])))
def test_filling_in_the_present_values_gives_the_file_back(pieces):
    text = "".join(pieces)
    try:
        marks = find_marks(text, "a.py")
    except UsageError:
        return
    assert MarkedFile(None, text, marks).filled({m.name: m.present for m in marks}) == text


PYTHON = '''\
from __future__ import annotations  # for Box
import os.path
from math import {function} as rounded
from operator import {operator}
try:
    import absent
except ImportError:
    absent = None
SIZE = {size}
calls = 0
for step in range(2):
    SIZE += step and previous
    previous = SIZE

class Box:
    SIZE = SIZE + 1
    def get(self, SIZE=SIZE):
        return SIZE + self.SIZE

def count(SIZE):
    global calls
    calls += SIZE
    return [calls * each for each in range(2)]

def custom_kernel(data: Box):
    late = lambda: f"""{{SIZE}}
{{rounded(1.5)}}"""
    return late(), Box().get(), count(SIZE=SIZE), absent, os.path.sep, {operator}(2, 3)
'''


def test_an_extension_and_its_entry_point_are_renamed_together():
    text = """from torch.utils.cpp_extension import load_inline
load_inline("mm", "PYBIND11_MODULE(mm, m) {} PYBIND11_MODULE( TORCH_EXTENSION_NAME, m) {}")"""
    merged = merge([Variant("a", text, []), Variant("b", text, [])], {})
    assert '("mm" + "_v2", "PYBIND11_MODULE(mm_v2, m) {}' in merged
    assert merged.count("TORCH_EXTENSION_NAME,") == 2


def test_merged_files_keep_their_own_meaning_of_every_name():
    texts = [
        PYTHON.format(function="floor", operator="add", size=1),
        PYTHON.format(function="ceil", operator="mul", size=7),
    ]
    variants = [Variant("a\nb", texts[0], [{"n": 2}]), Variant("c", texts[1], [])]
    modules = [{}, {}, {}]
    for text, module in zip([*texts, merge(variants, {"n=2": [[2]]})], modules, strict=True):
        exec(text, module)
    first, second, merged = (module["custom_kernel"] for module in modules)
    for size, original in ((2, first), (3, second), (2, first)):
        assert merged({"x": memoryview(bytes(size))}) == original(None)


def test_merged_files_keep_what_their_patterns_capture():
    text = """
real = 0
match {{"tile": [{0}, {0}], "waves": {0}}}, {0}:
    case {{"tile": [rows, *others], **rest}}, int(real=count):
        pass
def custom_kernel(data):
    return rows, others, rest, count
"""
    variants = [Variant("a", text.format(1), [{"n": 2}]), Variant("b", text.format(7), [])]
    module = {}
    exec(merge(variants, {"n=2": [[2]]}), module)
    for size, n in ((2, 1), (3, 7)):
        assert module["custom_kernel"](memoryview(bytes(size))) == (n, [n], {"waves": n}, n)


@pytest.mark.parametrize(("joint", "total"), [(" + x", 901), (" and x", 1), (".real", 1)])
def test_an_expression_of_hundreds_of_terms_merges(joint, total):
    text = f"x = 1\ndef custom_kernel(data):\n    return x{joint * 900}\n"
    module = {}
    exec(merge([Variant("a", text, []), Variant("b", text, [])], {}), module)
    assert module["custom_kernel"](None) == total
