"""`hipsmith render`, in a copy of the workspace."""

import ast
import json
import re

import pytest
from hipsmith.errors import UsageError
from hipsmith.render import (
    combine_recipes,
    find_recipe,
    load_recipe,
    render_recipe,
    resolve_submission,
)
from hipsmith.render.expression import parse_expression
from hipsmith.workspace import Workspace
from hipsmith.workspace.document import Node
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, hipsmith
from workspaces import SAVED_FORMS, edit, invoke, line_of, new_workspace, rendered, source_of

RECIPE = """\
version: 1
shapes:
  - when: {m: 4, n: 64, k: 512}
    template: kernels/gfx950/wave_split.hip
    parameters:
      waves: 2
      tiles_n: 2
fallback:
  template: kernels/gfx950/wave_split.hip
"""


@pytest.fixture
def workspace(tmp_path):
    return new_workspace(tmp_path / "é space")


def own_template(workspace, text, **headers):
    for name, content in headers.items():
        (workspace.root / f"{name}.h").write_text(content)
    (workspace.root / "mine.hip").write_text(text, newline="")
    return source_of(rendered(workspace, "fallback: {template: mine.hip}"))


def test_the_committed_files_are_current_and_the_same_in_any_folder(workspace):
    assert hipsmith("render", "--all", "--check").returncode == 0
    assert invoke(workspace, "render", "--all").exit_code == 0
    for path in workspace.submissions_dir.glob("*.py"):
        assert path.read_bytes() == (ROOT / "submissions" / path.name).read_bytes()


def test_the_file_stands_alone_and_holds_only_what_it_uses(workspace):
    text = rendered(workspace, RECIPE)
    assert text.startswith("#!POPCORN leaderboard amd-mxfp4-mm\n#!POPCORN gpu MI355X\n\n")
    assert re.findall(r"#include (\S+)", text) == [
        "<hip/hip_runtime.h>",
        *("<stddef.h>", "<stdint.h>", "<hip/hip_runtime.h>", "<cuda_runtime.h>"),
    ]
    assert text.count("struct Problem") == text.count("namespace wave_split {") == 1
    assert "namespace shared_a" not in text


def test_every_line_is_attributed_to_where_it_was_written(workspace):
    source = source_of(rendered(workspace, RECIPE))
    sections = re.findall(r'^#line (\d+) "(kernels/.*?)"\n(.*?)\n*(?=^#line)', source, re.M | re.S)
    assert len(sections) > 10
    for start, name, body in sections:
        original = (workspace.root / name).read_text().split("\n")[int(start) - 1 :]
        # A settled `if constexpr` leaves only a part of its line.
        assert all(a.strip() in b for a, b in zip(body.split("\n"), original, strict=False))


def test_an_sm_90_file_names_its_target_and_no_leaderboard(workspace):
    (workspace.root / "mine.cu").write_text("namespace mine {}\n")
    text = rendered(workspace, "target: sm_90\nflags: [-lineinfo]\nfallback: {template: mine.cu}")
    assert "# hipsmith target: sm_90\n" in text
    assert "POPCORN" not in text
    assert "hip" not in source_of(text)
    flags = ["-gencode=arch=compute_90a,code=sm_90a", "-O3", "-std=c++20", "-lineinfo"]
    assert re.findall(r'^ +"(-.*)",$', text, re.M) == flags


def test_any_text_survives_embedding(workspace):
    pieces = st.sampled_from(
        ['"""', "'''", '"', "'", "\\", "\\n", "\\\n", "$x", "{}", "%0", "µ", "\t"]
    )

    @settings(derandomize=True, max_examples=40, deadline=None, database=None)
    @given(st.lists(pieces, max_size=8).map("".join))
    def check(text):
        assert f"\nasm({text});\n" in own_template(workspace, f"asm({text});\n")

    check()


def test_includes_follow_the_preprocessor(workspace):
    source = own_template(
        workspace,
        '/*\n#include "absent.h"\n*/\n'
        '#if 0\n#include "a.h"\n#endif\n#include "a.h"\n#include "a.h"\n',
        a='#pragma once\n#include "b.h"\nint a;\n',
        b='#pragma once\n#include "a.h"\nint b;\n',
    )
    assert source.count("int a;") == 2  # once under the `#if`, which may not count
    assert len(re.findall(r"#ifndef (INCLUDED_\w+)\n#define \1", source)) == 4


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("waves: 2", "waves: 17", 6, "waves cannot be 17"),
        ("waves: 2", "waves: true", 6, "whole number"),
        ("waves: 2", "wavs: 2", 6, "did you mean waves"),
        ("tiles_n: 2", "waves: 4", 7, "given twice"),
        (
            "waves: 2\n      tiles_n: 2",
            "rows: 64\n      waves: 16\n      tiles_n: 8",
            7,
            "fit in LDS",
        ),
        ("shapes:", "shape:", 2, "unknown key 'shape'"),
        ("m: 4", "j: 4", 3, "unknown dimension"),
        ("m: 4", "m: 0", 3, "at least 1"),
        ("m: 4", "m: 4294967296", 3, "at most"),
        ("wave_split.hip\n    p", "wave_spilt.hip\n    p", 4, "did you mean kernels/gfx950/wave_s"),
        ("version: 1", "version: 2\nnovelty: 1", 1, "newer hipsmith"),
        ("version: 1", "target: sm_90", 4, "is for gfx950"),
        ("version: 1", "flags: ['-O3; rm x']", 1, "not one compiler flag"),
        ("fallback:\n", "  - when: {m: 4, n: 64, k: 512}\n  ", 1, "lacks the key fallback"),
        (
            "fallback:",
            "  - {when: {m: 4, n: 64, k: 512}, template: gfx950/shared_a.hip}\nfallback:",
            8,
            "never reached",
        ),
        ("      waves", "\twaves", 6, "not tabs"),
        ("version: 1", "flags: " + "[" * 50, 1, "levels deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_recipe_is_refused_at_its_line(workspace, old, new, line, words):
    (workspace.submissions_dir / "bad.yaml").write_text(RECIPE.replace(old, new, 1))
    result = invoke(workspace, "render", "bad")
    assert result.exit_code == 2
    assert f"submissions/bad.yaml:{line}: " in result.stderr
    assert words in result.stderr
    assert not (workspace.submissions_dir / "bad.py").exists()


def test_a_requirement_on_a_dimension_needs_it_fixed(workspace):
    own_template(workspace, "/* hipsmith\nrequire:\n  not fixed(k) or k > 64: long\n*/\n")
    with pytest.raises(UsageError, match=r"whole steps.*`when` does not fix k"):
        own_template(workspace, "/* hipsmith\nrequire:\n  k % 128 == 0: whole steps\n*/\n")


@pytest.mark.parametrize("text", ["__import__('os')", "k.real", "9**9**9", "'a'", "kk", "k <"])
def test_a_template_s_expression_is_arithmetic_only(workspace, text):
    with pytest.raises(UsageError) as refusal:
        own_template(workspace, f'// A kernel.\n/* hipsmith\nsearch:\n  - "{text}"\n*/\n')
    assert (refusal.value.file, refusal.value.line) == ("mine.hip", 4)


def _joined(parts):
    signs = st.sampled_from(["+", "-", "*", "<", "<=", "==", "!=", ">", ">="])
    pairs = st.builds("({} {} {})".format, parts, signs, parts)
    forms = st.sampled_from(
        ["({} // 3 % 5)", "(not {})", "(-{})", "min({}, x)", "(x if {} else 2)"]
    )
    return (
        pairs
        | st.builds(str.format, forms, parts)
        | st.builds("({} < x <= {})".format, parts, parts)
    )


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.recursive(st.sampled_from(["x", "0", "7"]), _joined, max_leaves=6), st.integers(-9, 9))
def test_expressions_mean_what_python_means(text, x):
    expression = parse_expression(text, Node(None, "t", 1, ""), ["x"])
    assert expression.evaluate({"x": x}) == eval(text, {"x": x})


def test_the_banned_word_is_refused_at_the_template_s_line(workspace):
    header = workspace.root / "kernels/gfx950/tile.h"
    edit(header, "// K is counted", "// UpStream, K is counted")
    result = invoke(workspace, "render", "baseline", "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert result.exit_code == 1
    assert (finding["kind"], finding["file"]) == ("rule", "kernels/gfx950/tile.h")
    assert finding["line"] == line_of(header, "UpStream")
    assert not (workspace.submissions_dir / "baseline.py").exists()


def test_a_hand_edit_is_never_overwritten_without_force(workspace):
    path = resolve_submission(workspace, "baseline")
    original = path.read_text()
    path.write_text(original, newline="\r\n")  # as git may check it out: no edit
    assert invoke(workspace, "render", "baseline").exit_code == 0
    edit(path, "import os\n", "import os  # mine\n")
    assert invoke(workspace, "render", "baseline", "--check").exit_code == 1
    assert "--force" in invoke(workspace, "render", "baseline").stderr
    with pytest.raises(UsageError, match="edited by hand"):
        resolve_submission(workspace, "baseline")
    assert invoke(workspace, "render", "baseline", "-o", workspace.root / "task.py").exit_code == 2
    assert "# mine" in resolve_submission(workspace, str(path)).read_text()
    assert invoke(workspace, "render", "baseline", "--force").exit_code == 0
    assert path.read_text() == original


def test_a_recipe_s_name_gives_the_latest_edit_of_its_templates(workspace):
    resolve_submission(workspace, "baseline")
    edit(workspace.root / "kernels/common/mxfp4.h", "0x20) >> 7", "0x21) >> 7")
    assert "0x21) >> 7" in resolve_submission(workspace, "baseline").read_text()
    with pytest.raises(UsageError, match="did you mean baseline"):
        resolve_submission(workspace, "basline")


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_render_the_same_however_they_were_saved(workspace, form):
    clean = rendered(workspace, RECIPE)
    recipe = workspace.submissions_dir / "trial.yaml"
    for path in (
        recipe,
        workspace.root / "leaderboard.yaml",
        workspace.root / "kernels/gfx950/tile.h",
    ):
        path.write_bytes(SAVED_FORMS[form](path.read_text()))
    again = Workspace.find(workspace.root)
    assert render_recipe(again, load_recipe(again, recipe)) == clean


def test_a_description_stays_a_comment(workspace):
    hostile = 'description: "coding: rot13\\nimport evil \\r\\e[2J"\n'
    text, clean = rendered(workspace, hostile + RECIPE), rendered(workspace, "\n" + RECIPE)
    assert ast.dump(ast.parse(text.encode())) == ast.dump(ast.parse(clean))
    assert "\x1b" not in text


def test_combining_takes_each_shape_from_its_recipe(workspace):
    first, second = workspace.benchmarks[:2]
    text = combine_recipes(workspace, [(first, "shared_a"), (second, "tuned")], "baseline")
    (workspace.submissions_dir / "mix.yaml").write_text(text)
    mix, shared_a, tuned, baseline = (
        load_recipe(workspace, find_recipe(workspace, name))
        for name in ("mix", "shared_a", "tuned", "baseline")
    )
    assert mix.entries == (shared_a.entry_for(first), tuned.entry_for(second), *baseline.entries)


def test_the_recipe_in_the_docs_renders(workspace):
    page = (ROOT / "docs/kernels.md").read_text().partition("## Recipes")[2]
    assert "else if (k == 512)" in rendered(workspace, re.search(r"```yaml(.*?)```", page, re.S)[1])


def test_a_template_names_its_own_glue_and_a_recipe_has_one(tmp_path):
    workspace = new_workspace(tmp_path, "minimal")
    folder = tmp_path / "kernels" / "scaled"
    folder.mkdir()
    for name in ("add.hip", "glue.py"):
        (folder / name).write_text((tmp_path / "kernels" / name).read_text())
    edit(folder / "add.hip", "target: gfx950", "glue: glue.py")
    edit(folder / "glue.py", "size: int)", "size: int, factor: float)")
    own = "fallback: {template: scaled/add.hip}"
    assert "float factor" in rendered(workspace, own)
    assert "factor" not in rendered(workspace, "fallback: {template: add.hip}")
    with pytest.raises(UsageError, match="one file has one glue"):
        rendered(workspace, f"shapes: [{{when: {{size: 1}}, template: add.hip}}]\n{own}")
    edit(folder / "add.hip", "glue: glue.py", "glue: absent.py")
    with pytest.raises(UsageError, match="cannot find the glue"):
        rendered(workspace, own)


def test_of_an_index_only_the_headers_that_are_used_are_rendered(tmp_path):
    workspace = new_workspace(tmp_path, "amd-moe-mxfp4")

    def headers(code):
        text = f'/* hipsmith\nglue: moe/glue.py\n*/\n#include "tiles/tiles.h"\n{code}\n'
        (tmp_path / "mine.hip").write_text(text)
        submission = rendered(workspace, "fallback: {template: mine.hip}")
        return set(re.findall(r'#line \d+ "kernels/\S*?(\w+)\.h"', submission))

    plain = headers("auto x = load<Operand<bf16, 16, 32>>(GlobalTile{p, 1, 2});  // no Pipeline")
    assert {"global", "load_store", "maps"} <= plain
    assert not plain & {"pipeline", "shuffled", "softmax", "mx", "scratch", "shared"}
    assert headers("Rendezvous<true> place; int n = kSc1 * kBlock;") >= {"split", "memory", "mx"}
    # Each name that the library's own tests use is found, in whichever header it lies.
    pieces = (ROOT / "tests/kernels/pieces.hip").read_text()
    assert headers(pieces) >= {"gather", "quantize_rows", "softmax", "pipeline", "shuffled", "mx"}
