import itertools

import pytest
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.workspace import Workspace
from run.toy import make_workspace, write

CASE = {"rows": 4, "columns": 64, "seed": 1}


class Judge:
    """Evaluates texts on the toy task, which adds two float tensors, in one warm worker."""

    def __init__(self, session, printed):
        self.session, self.printed = session, printed
        self.root = session.workspace.root
        self._names = (f"entry{number}.py" for number in itertools.count())

    def __call__(self, text, *, timed=False):
        self.printed.clear()
        self.path = write(self.root, text, next(self._names))
        if timed:
            return self.session.bench([self.path], [CASE])[0]
        return self.session.evaluate(self.path, [CASE])

    def passes(self, text, **options):
        record = self(text, **options)
        assert record.passed, (record.cannot_judge, record.findings, record.cases, self.printed)
        return record

    def line_of(self, words):
        return self.path.read_text().partition(words)[0].count("\n") + 1


@pytest.fixture(scope="session")
def judge(tmp_path_factory):
    workspace = Workspace.find(make_workspace(tmp_path_factory.mktemp("host") / "a café"))
    printed = []
    with Session(workspace, Options(backend="emu"), log=printed.append) as session:
        yield Judge(session, printed)
