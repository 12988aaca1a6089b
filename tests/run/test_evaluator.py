"""A file is called as its task's evaluator would call it, and within the server's limits."""

from dataclasses import replace

import pytest
from hipsmith import Options, Session, Workspace
from hipsmith.run.outcome import Outcome, outcome_of
from hipsmith.workspace.evaluator import Evaluator
from run import toy
from run.server_cases import entry

# Its first input has an attribute, and the second is a view of every other column.
REFERENCE = """
import torch

def generate_input(rows, columns, seed):
    print("made")
    generator = torch.Generator().manual_seed(seed)
    a, b = (torch.randn(rows, n * columns, generator=generator).cuda() for n in (1, 2))
    a.marked = True
    return a, b[:, ::2]

def ref_kernel(data):
    return data[0] + data[1]

def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data), 0, 99 if len(output) == 7 else 0.01), ""
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = toy.make_workspace(tmp_path_factory.mktemp("evaluator"))
    toy.write(folder, REFERENCE, "reference.py")
    options = Options(backend="emu", explain=False, most_processes=4)
    with Session(Workspace.find(folder), options) as session:
        yield session


def judge(session, text, cases=None):
    return session.evaluate(toy.write(session.workspace.root, text), cases)


def once(session, text):
    return judge(session, text, session.workspace.benchmarks[:1])


def variant(session, options=None, **settings):
    return Session(replace(session.workspace, **settings), options or session.options)


@pytest.mark.parametrize("sign", ["hasattr(a, 'marked')", "(not b.is_contiguous())"])
def test_benchmarks_get_the_original_tensors_and_tests_get_clones(session, sign):
    text = entry(f"return a + b + {sign}")
    assert toy.verdicts(judge(session, text)) == [True, True, False, False]
    other = [{"rows": 5, "columns": 8, "seed": 0}]  # which may stand for either
    assert not judge(session, text, other).passed
    assert not judge(session, entry(f"return a + b + 1 - {sign}"), other).passed


@pytest.mark.parametrize(
    ("before", "count"),
    [
        ("import itertools\ncalls = itertools.count()", "next(calls)"),
        ("calls = torch.zeros((), device='cuda')", "calls.add_(1)"),
        ("class Calls:\n    seen = []", "Calls.seen.append(0) or len(Calls.seen)"),
        ("def count(n=[0]):\n    n[0] += 1\n    return n[0]", "count()"),
        ("seen = []\ntable = [[] for _ in range(200_001)]", "seen.append(0) or len(seen)"),
        ("import numpy\nn = [numpy.int64(0)]", "n.append(n.pop() + 1) or int(n[0])"),
        ("import queue\n__calls = queue.Queue()", "__calls.put(0) or __calls.qsize()"),
        ("import contextvars\nn = contextvars.ContextVar('n')", "n.set(n.get(0) + 1) and n.get()"),
        ("import os", "open('calls', 'a').write('.') and os.path.getsize('calls')"),
        ("torch.my_calls = []", "torch.my_calls.append(0) or len(torch.my_calls)"),
    ],
)
def test_state_that_goes_wrong_late_in_a_ranked_run_fails(session, before, count):
    record = once(session, entry(f"return a + b + (({count}) > 90)", before))
    assert [each.kind for each in record.findings] == ["stale-result"]
    assert "on call 9" in record.cases[0].message


@pytest.mark.parametrize("calls", ["static std::vector<int> calls(1)", "thread_local int calls[1]"])
def test_state_that_cpp_keeps_counts_too(session, calls):
    source = f"int count() {{ {calls}; return ++calls[0]; }}"
    before = "from torch.utils.cpp_extension import load_inline\n"
    before += f"module = load_inline('counter', {source!r}, functions=['count'])"
    record = once(session, entry("return a + b + (module.count() > 24)", before))
    assert "on call 25" in record.cases[0].message


def test_a_file_that_keeps_nothing_is_spared_those_calls_and_on_a_large_case_all(
    session, monkeypatch
):
    monkeypatch.setattr(session, "log", (lines := []).append)
    text = entry("print('call')\nreturn a + b")
    assert once(session, text).passed and 4 <= lines.count("call") < 20
    large = [{"rows": 4096, "columns": 4096, "seed": 0}]
    lines.clear()
    assert judge(session, text, large).passed and lines.count("call") == 1
    stale = entry("return a + kept.setdefault(0, b.clone())")
    assert outcome_of(judge(session, stale, large)) is Outcome.WRONG


def test_a_row_is_checked_after_its_last_call_and_its_inputs_are_used_again(session):
    ring = """
        kept[None] = slot = (kept.get(None, 0) + 1) % {}
        return torch.add(a, b, out=kept.setdefault(slot, torch.empty_like(a)))
    """
    with variant(session, evaluator=Evaluator(calls=20), ranking_by="last") as rows:
        for body in (ring.format(1), ring.format(16), "return a.add_(b)"):
            assert [each.kind for each in once(rows, entry(body)).findings][-1] == "stale-result"
        assert once(rows, entry(ring.format(20))).passed

        # Under this ranking, the server runs no other benchmark than the last.
        record = judge(rows, entry("return a + b + (len(a) == 3)"))
        assert record.passed and [case.args["rows"] for case in record.cases] == [40, 2, 4]


def test_calls_that_differ_in_their_work_give_their_mean(session):
    def time(period):
        body = (
            f"kept[0] = kept.get(0, 0) + 1\nif kept[0] % {period} == 0: big.add_(0)\nreturn a + b"
        )
        path = toy.write(session.workspace.root, entry(body, "big = torch.ones(2**20).cuda()"))
        (record,) = session.bench([path], session.workspace.benchmarks[:1])
        return record.score_us

    never, fourth, always = map(time, (10**6, 4, 1))
    assert always > never and fourth == pytest.approx(never + (always - never) / 4, rel=0.01)


def test_a_pass_shows_its_error_and_warns_if_that_is_far_beyond_rounding(session):
    loose = [{"rows": 7, "columns": 8, "seed": 0}]
    close, zeros = (judge(session, entry(f"return (a + b) * {n}"), loose) for n in (1.01, 0))
    assert (close.cases[0].relative_error, close.findings) == (0.01, [])
    assert (zeros.passed, zeros.cases[0].relative_error) == (True, 1)
    assert [(each.kind, each.severity) for each in zeros.findings] == [("incomplete", "warning")]


def test_a_phase_has_one_limit_for_the_import_and_all_calls(session):
    with variant(session, benchmark_timeout=1) as hurried:
        record = once(
            hurried, entry("time.sleep(0.3)\nreturn a + b", "import time\ntime.sleep(0.6)")
        )
    assert outcome_of(record) is Outcome.TIMED_OUT
    assert "1 s of the server's benchmark phase" in record.cases[0].message


BUILDS = """
    from torch.utils.cpp_extension import load_inline

    SOURCE = '''
        __global__ void spin(int* total) { for (int i = 0; i < 1 << 30; ++i) atomicAdd(total, i); }
        void run(torch::Tensor a) { spin<<<1, 64>>>((int*)a.data_ptr()); }'''
    for number in range(COUNT):
        module = load_inline(f"m{number}", "void run(torch::Tensor);", SOURCE, functions="run")
"""


def test_what_only_the_server_can_time_cannot_be_judged(session):
    with variant(session, replace(session.options, timeout=0.5), benchmark_timeout=100) as hurried:
        slow = once(
            hurried,
            entry("module.run(torch.zeros_like(a))\nreturn a + b", BUILDS.replace("COUNT", "1")),
        )
        many = once(hurried, entry("return a + b", BUILDS.replace("COUNT", "8")))
    assert (slow.exit_code, slow.findings) == (3, []) and "--timeout" in slow.cannot_judge
    assert many.exit_code == 3 and "builds of about 240 s" in many.cannot_judge


def test_a_forked_child_ends_with_the_call_and_there_may_be_only_so_many(session):
    def forking(count, child, then):
        return f"""
            if not kept.setdefault(0, []):
                for _ in range({count}):
                    kept[0].append(os.fork())
                    if not kept[0][-1]:
                        {child}
                {then}
            return a + b
        """

    waiting = "assert [os.waitpid(each, 0)[1] for each in kept[0]] == [0, 0]"
    assert once(session, entry(forking(2, "return None", waiting), "import os")).passed
    record = once(session, entry(forking(8, "return time.sleep(9)", "pass"), "import os, time"))
    assert record.exit_code == 3 and "over 4 processes" in record.cannot_judge


def test_the_shapes_of_a_cases_inputs_need_no_submission(session):
    assert session.input_shapes(session.workspace.tests) == [[[40, 64]] * 2, [[2, 8]] * 2]
