"""What is kept between runs never changes a verdict."""

import os

import pytest
from hipsmith import Options, Session, Workspace
from hipsmith.host.sandbox.callers import is_installed
from run import toy

CASE = [{"rows": 2, "columns": 8, "seed": 2}]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    return tmp_path_factory.mktemp("site-packages", numbered=False)


@pytest.fixture(scope="module")
def session(tmp_path_factory, packages):
    workspace = Workspace.find(toy.make_workspace(tmp_path_factory.mktemp("loop-packages", False)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(packages), prepend=os.pathsep)
        with Session(workspace, Options(backend="emu", explain=False)) as session:
            yield session


def set_task(session, old, new, first=""):
    text = f"# {os.urandom(8).hex()}\n{first}\n{toy.REFERENCE.replace(old, new)}"
    return toy.write(session.workspace.root, text, "reference.py")


def exit_code(session):
    return session.evaluate(toy.write(session.workspace.root, toy.RIGHT), CASE).exit_code


def test_a_task_may_keep_from_generate_input_what_its_check_needs(session):
    reference = set_task(session, "    generator =", "    KEPT['rows'] = rows\n    generator =")
    text = reference.read_text().replace("good = ", "good = len(output) == KEPT['rows'] and ")
    reference.write_text(text + "KEPT = {}\n")
    assert [exit_code(session), exit_code(session)] == [0, 0]


def test_upgrading_a_package_computes_the_references_again(session, packages):
    (packages / "biases.py").write_text("BIAS = 0\n")
    (record := packages / "biases-1.dist-info").mkdir()
    set_task(session, "return a + b", "return a + b + biases.BIAS", "import biases")
    assert exit_code(session) == 0
    (packages / "biases.py").write_text("BIAS = 100\n")
    record.rename(packages / "biases-2.dist-info")
    assert exit_code(session) == 1


def test_a_table_in_a_containers_workspace_is_not_taken_for_the_systems():
    assert not is_installed("/usr/src/app/table.csv") and is_installed("/usr/lib/os-release")


def test_a_task_may_use_the_meta_device(session):
    shape = "torch.empty(2, device='meta').median()"
    set_task(session, "    return a + b", f"    {shape}\n    return a + b")
    assert exit_code(session) == 0


def biased(session, bias, first=""):
    set_task(session, "return a + b", f"return a + b + {bias}", first)


def test_a_file_that_torch_reads_itself_is_read_in_every_run(session):
    (table := session.workspace.root / "table.bin").write_bytes(b"\0")
    biased(session, f"torch.from_file({str(table)!r}, size=1, dtype=torch.uint8)")
    assert exit_code(session) == 0
    table.write_bytes(b"\7")
    assert exit_code(session) == 1


@pytest.mark.parametrize(
    ("first", "bias", "file"),
    [
        ("", "os.path.exists('ROOT/flag')", "flag"),
        ("", "next(map(os.listdir, ['ROOT'])).count('seen')", "seen"),
        ("import functools as f, os\nask = f.partial(os.access, 'ROOT/key', 0)", "ask()", "key"),
        ("import linecache", "len(linecache.getline('ROOT/lines', 1))", "lines"),
        ("try: from late import BIAS\nexcept ImportError: BIAS = 0", "BIAS", "late.py"),
        ("from importlib.util import find_spec", "bool(find_spec('later'))", "later.py"),
    ],
)
def test_a_file_or_module_that_appears_later_counts(session, first, bias, file):
    root = session.workspace.root
    biased(session, bias.replace("ROOT", str(root)), first.replace("ROOT", str(root)))
    assert exit_code(session) == 0
    (root / file).write_text("BIAS = 7")
    assert exit_code(session) == 1


def test_a_sub_package_counts_wherever_the_workspace_lies(session):
    (part := session.workspace.root / "parts").mkdir()
    (part / "bias.py").write_text("BIAS = 0")
    biased(session, "BIAS", "from parts.bias import BIAS")
    assert exit_code(session) == 0
    (part / "bias.py").write_text("BIAS = 7")
    assert exit_code(session) == 1


def test_a_variable_with_a_computed_name_counts_and_a_submission_beside_the_task_does_not(
    session, monkeypatch
):
    monkeypatch.setattr(session, "log", (lines := []).append)
    (package := session.workspace.root / "stand_ins" / "vendor" / "ops").mkdir(parents=True)
    (package / "tools.py").touch()
    session.close()  # its next fork server has the stand-in, which is as good as the task's text
    bias = "int(print('made') or os.getenv('TOY_' + 'bias'.upper(), 0))"
    biased(session, bias, "import vendor.ops.tools")
    toy.write(session.workspace.root, "from submission import custom_kernel", "eval.py")
    for number in range(2):
        path = toy.write(session.workspace.root, f"{toy.RIGHT}# {number}", "submission.py")
        assert (session.evaluate(path, CASE).exit_code, len(lines)) == (0, 2)
    monkeypatch.setenv("TOY_BIAS", "7")
    session.close()  # its next fork server has the variable
    assert exit_code(session) == 1


def test_a_note_that_overwrites_another_is_seen(session):
    reference = set_task(session, "    generator =", "    KEPT['rows'] = rows\n    generator =")
    text = reference.read_text().replace("good = ", "good = len(output) == KEPT['rows'] and ")
    reference.write_text(text + "KEPT = {'rows': 3}\n")  # as the first benchmark leaves it
    path, cases = toy.write(session.workspace.root, toy.RIGHT), session.workspace.benchmarks
    assert [session.evaluate(path, each).exit_code for each in (cases, cases[::-1])] == [0, 0]


def test_a_note_that_is_kept_outside_the_task_s_globals_reaches_the_check(session):
    reference = set_task(session, "    generator =", "    torch.noted = rows\n    generator =")
    text = reference.read_text().replace("good = ", "good = len(output) == torch.noted and ")
    reference.write_text(text)
    root, cases = session.workspace.root, session.workspace.benchmarks
    assert session.evaluate(toy.write(root, toy.RIGHT), cases).exit_code == 0
    wrong = "def custom_kernel(data):\n    return data[0]\n"
    assert session.evaluate(toy.write(root, wrong), cases).exit_code == 1
