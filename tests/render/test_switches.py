"""What a rendered file leaves out: the declarations, and the code of switches that are settled."""

import random
import re

import pytest
from hipsmith.render import find_recipe, load_recipe, render_recipe
from hipsmith.toolchain import Clang
from workspaces import new_workspace

DECLARATION = """\
/* hipsmith
parameters:
  up: {default: true}
  down: {default: false}
  spare: {default: 3}
*/
"""

# Each is a statement, or several, in a function with a variable x.
FORMS = [
    "if constexpr (SWITCH) x = x * 3 + 1;",
    "if constexpr (SWITCH) x += 5;  // a comment, with a } in it",
    "if constexpr (SWITCH) x += 7;\nelse x *= 2;",
    "if constexpr (SWITCH) x += 1; x *= 3;",
    "if constexpr (SWITCH) {\n  int y = x + 1;\n  x = y * 2;\n}",
    "if constexpr (SWITCH) {\n  bump(x);\n} else {\n  int y = 4;\n  x += y;\n}",
    "if constexpr (SWITCH) {\nINNER\n} else {\nINNER\n}",
    "if constexpr (SWITCH) {\n  x += 2;\n} else if (x % 2) {\n  x += 9;\n}",
    'if constexpr (SWITCH) {\n  x += sizeof("}");\n}',
    "if (x % 2)\n  if constexpr (SWITCH) x += 11;\nx += 1;",
    "for (int i = 0; i < 2; ++i) {\nINNER\n}",
    "/*\nif constexpr (SWITCH) {\n*/",
]


@pytest.fixture
def workspace(tmp_path):
    return new_workspace(tmp_path / "workspace", "minimal")


def rendered(workspace, code, recipe="fallback: {template: kernels/mine.hip}"):
    (workspace.root / "kernels/mine.hip").write_text(DECLARATION + code)
    (workspace.submissions_dir / "mine.yaml").write_text(recipe)
    return render_recipe(workspace, load_recipe(workspace, find_recipe(workspace, "mine")))


def test_only_what_the_kernels_use_is_left(workspace):
    code = (
        "void f() {\n  if constexpr (Config::down) never();\n  if constexpr (Config::up) g();\n}\n"
    )
    text = rendered(workspace, code)
    assert "  g();" in text
    assert not re.search(r"hipsmith\n|\b(never|up|down|spare)\b", text.partition("SOURCE")[2])

    both = """
shapes: [{when: {size: 64}, template: kernels/mine.hip, parameters: {down: true}}]
fallback: {template: kernels/mine.hip}
"""
    text = rendered(workspace, code, both)
    assert "never" in text and "bool down = true" in text and "bool up" not in text


def test_a_name_that_the_template_defines_itself_is_not_folded(workspace):
    code = (
        "struct Other { static constexpr bool down = true; };\nif constexpr (Config::down) g();\n"
    )
    assert "if constexpr (Config::down) g();" in rendered(workspace, code)


def statements(chance, depth=0):
    forms = [each for each in FORMS if depth < 2 or "INNER" not in each]
    text = "\n".join(chance.choice(forms) for _ in range(chance.randint(1, 3)))
    text = re.sub(
        "SWITCH",
        lambda _: chance.choice(["", "!"]) + "Config::" + chance.choice(["up", "down"]),
        text,
    )
    return re.sub("INNER", lambda _: statements(chance, depth + 1), text)


def test_folding_changes_no_result_and_no_line_number(workspace, tmp_path):
    chance, count = random.Random(1), 150
    code = "constexpr void bump(unsigned& x) { x += 13; }\n" + "".join(
        f"template <class Config> constexpr unsigned f{n}(unsigned x) {{\n"
        f"{statements(chance)}\nreturn x + __LINE__;\n}}\n"
        for n in range(count)
    )
    text = rendered(workspace, code)
    folded = text[text.index("#line") : text.index('#line 1 "submissions')]
    assert folded.count("Config::") < code.count("Config::") * 0.8
    source = tmp_path / "both.cpp"
    source.write_text(
        "struct C { static constexpr bool up = true, down = false; };\n"
        f"namespace whole {{\n#line 1\n{DECLARATION}{code}}}\nnamespace folded {{\n{folded}}}\n"
        + "".join(
            f"static_assert(whole::f{n}<C>(1) == folded::f{n}<C>(1));\n" for n in range(count)
        )
    )
    Clang.find().run(["-std=c++20", "-w", "-c", source, "-o", tmp_path / "both.o"])
