"""What is kept between runs, or left out of torch's import, never changes a verdict."""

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
    workspace = Workspace.find(toy.make_workspace(tmp_path_factory.mktemp("loop")))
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
