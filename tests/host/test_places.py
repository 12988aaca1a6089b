"""Findings point at the line that the user wrote."""

import pytest
from hipsmith.host.build.literals import Literals
from host.texts import ADD, RUN, errors, submission
from hypothesis import given, settings
from hypothesis import strategies as st

# In each, the line that holds `here` is the one asked for.
SPELLINGS = {
    "escapes": 'S = """\n}\nasm("a\\\\n\\\\t"); here();\n}\n"""',
    "continued": 'S = """\\\nint a; \\\nint b;\nhere();\n"""',
    "one line": 'x = 1\nS = "int a;\\nhere();\\nint b;"',
    "adjacent": 'S = ("int a;\\n"\n     "int b;\\n"\n     "here();\\n")',
    "joined": 'S = "\\n".join([\n    "int a;",\n    "here();",\n    "int b;",\n])',
    "out of order": 'B = """\nint b;\nhere();\n"""\nA = """\nint a;\n"""\nS = A + B',
    "f-string": 'n = 4\nS = f"""\nvoid f() {{\n  here({n * 1000}, {n});\n}}\n"""',
    "format": 'S = """\nint a;\nhere({a_long_field});\nint b;\n""".format(a_long_field=1)',
    "replaced": "S = r'''\nint a;\nhere(@T@);\n'''.replace('@T@', 'unsigned long long')",
    "dedented": 'import textwrap\nS = textwrap.dedent("""\n    int a;\n    here();\n""")',
    "accents": 'x = "é"; S = """// µs\nhere();\n"""',
}


@pytest.mark.parametrize(
    "save", [str.encode, lambda s: s.replace("\n", "\r\n").encode("utf-8-sig")]
)
@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_line_is_found_however_it_is_quoted(text, save):
    names = {}
    exec(text, names)
    lines = names["S"].split("\n")
    index = next(at for at, line in enumerate(lines) if "here" in line)
    assert Literals(save(text)).locate(lines, index) == text.partition("here")[0].count("\n") + 1


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["}", "x += 1;", "f(x);"]), max_size=9), min_size=1, max_size=4
    ),
    st.randoms(),
)
def test_equal_lines_are_told_apart_by_their_neighbours(bodies, random):
    pieces = [[f"void f{at}() {{", *body, f"}} // f{at}"] for at, body in enumerate(bodies)]
    file, numbered = [], []
    for piece in pieces:
        file.append('S = """\\')
        numbered.append(list(enumerate(piece, len(file) + 1)))
        file += [*piece, '"""']
    random.shuffle(numbered)
    numbers, lines = zip(*(line for piece in numbered for line in piece), strict=True)
    literals = Literals("\n".join(file).encode())
    assert tuple(literals.locate(lines, index) for index in range(len(lines))) == numbers


HELPERS = """
__device__ __forceinline__ void put(float* to, float value) {
  __builtin_nontemporal_store(value, to);
}
__device__ __forceinline__ void finish(float* c, int i, float value) {
  const int shifted = i + 1;
  STORE;  // here
}
"""


@pytest.mark.parametrize("store", ["put(c + shifted, value)", "atomicExch(c + shifted, value)"])
def test_a_fault_in_a_wrapper_or_a_header_is_placed_at_its_caller(judge, store):
    kernel = ADD.replace("c[i] = a[i] + b[i]", "finish(c, i, a[i] + b[i])")
    record = judge(submission(HELPERS.replace("STORE", store) + kernel + RUN))
    assert errors(record)[0] == ("out-of-bounds", judge.line_of("// here"))


def test_a_fault_in_a_header_of_the_users_names_the_call_and_then_the_header(judge):
    (judge.root / "finish.h").write_text(HELPERS.replace("STORE", "put(c + shifted, value)"))
    kernel = ADD.replace("c[i] = a[i] + b[i]", "finish(c, i, a[i] + b[i])")
    record = judge(submission(f'#include "{judge.root}/finish.h"\n{kernel}{RUN}'))
    assert errors(record)[0] == ("out-of-bounds", judge.line_of("finish(c"))
    assert any("(inside finish.h:" in each.message for each in record.findings)


def test_a_header_beside_a_template_of_its_name_keeps_its_lines(judge):
    helpers = HELPERS.replace("STORE", "put(c + shifted, value)")
    (judge.root / "body.h").write_text(helpers)
    (judge.root / "body.hip").touch()
    kernel = ADD.replace("c[i] = a[i] + b[i]", "finish(c, i, a[i] + b[i])")
    record = judge(submission(f'#line 1 "body.h"\n{helpers}#line 1 "body.hip"\n{kernel}{RUN}'))
    assert (record.findings[0].file, record.findings[0].line) == (str(judge.root / "body.h"), 7)


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ('static_assert(Size == 8, "too few");', "too few (inside check.h:3)"),
        ("if (i == Size) __builtin_trap();  // too far", "trapped: too far (inside check.h:3)"),
    ],
)
def test_a_header_s_own_check_is_placed_at_its_caller_and_says_why(judge, check, words):
    header = f"template <int Size>\n__device__ void check(int i) {{\n  {check}\n}}\n"
    (judge.root / "check.h").write_text(header)
    kernel = ADD.replace("c[i] = a[i] + b[i]", "check<4>(i), c[i] = a[i] + b[i]")
    record = judge(submission(f'#line 1 "check.h"\n{header}#line 1 "add.hip"\n{kernel}{RUN}'))
    assert record.findings[0].line == judge.line_of("check<4>")
    assert words in record.findings[0].message


def test_a_template_is_named_only_while_it_says_what_was_compiled(judge):
    broken = ADD.replace("b[i]", "d[i]")
    template = judge.root / "add.hip"
    template.write_text(broken)
    text = submission(f'#line 1 "add.hip"\n{broken}{RUN}')
    (finding,) = judge(text).findings
    assert (finding.file, finding.line) == (str(template), 4)
    template.write_text(ADD)
    (finding,) = judge(text).findings
    assert (finding.file, finding.line) == (str(judge.path), judge.line_of("d[i]"))
