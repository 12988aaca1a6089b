"""Checking a recipe of a session's workspace."""

from hipsmith.render import resolve_submission


def evaluate(session, name, cases):
    return session.evaluate(resolve_submission(session.workspace, name), cases)


def assert_clean(record):
    assert (record.cannot_judge, record.findings) == (None, [])
    assert [(each.args, each.message) for each in record.cases if not each.passed] == []
