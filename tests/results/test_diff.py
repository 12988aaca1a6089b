"""`hipsmith diff`, through the command line."""

import csv
import random
import shutil
from html.parser import HTMLParser

import pytest
from hipsmith.render import load_recipe
from hipsmith.results import Finding, Source
from hipsmith.workspace import Workspace
from markdown_it import MarkdownIt
from results.history import SHAPES, TIMES, measured, record
from support import ROOT, hipsmith

HOSTILE = '=1+1|<script>alert("x")</script>[bold]*\x1b[31m'

TEMPLATE = """/* hipsmith
parameters:
  waves: {default: 1, values: [1, 2]}
*/
namespace plain { template <class Config> void launch(Problem) {} }
"""


def scores(result):
    return [time["mean_us"] for time in result["score"]["times"]]


def bench(desk, name, times=TIMES):
    """A record of submissions/NAME.py as it is now."""
    made = record(name, times)
    made.submission = Source(name, f"submissions/{name}.py")
    return desk.store.save(made, (desk.root / made.submission.path).read_bytes())


@pytest.fixture
def recipes(desk):
    """`one` wins the first shape and `two` the rest."""
    shutil.copytree(ROOT / "kernels", desk.root / "kernels")
    (desk.root / "kernels/plain.hip").write_text(TEMPLATE)
    (desk.root / "submissions").mkdir()
    for waves, name in enumerate(("one", "two"), start=1):
        fallback = f"fallback: {{template: kernels/plain.hip, parameters: {{waves: {waves}}}}}"
        (desk.root / f"submissions/{name}.yaml").write_text(fallback)
        assert desk.run("render", name).exit_code == 0
    bench(desk, "one", [4.0, 16.0, 16.0])
    bench(desk, "two", [8.0, 8.0, 2.0])
    return desk


def test_the_table(desk):
    slow = record("baseline", [8.0, 16.0], scenarios_us={})
    fast = record("tuned", [8.1, 8.0])
    for case, varied in zip(slow.cases + fast.cases, [9.0, 20.0, 8.9, 9.0], strict=True):
        case.scenarios_us = {"slow memory": varied}
    desk.keep(slow, fast)
    assert hipsmith("diff", "baseline", "tuned", cwd=desk.root).stdout == (
        "Estimated times for an emulated MI355X, in µs\n"
        "\n"
        "                     baseline      tuned\n"
        "case                estimated  estimated  ratio  range        verdict\n"
        "m=4,n=2880,k=512         8.00       8.10  1.012  0.961–1.067  too close to call\n"
        "m=16,n=2112,k=7168      16.00       8.00  0.500  0.450–0.533  faster\n"
        "geometric mean          11.31       8.05  0.712  0.667–0.754  faster\n"
        "\n"
        "baseline: 11.31 µs estimated, between 11.31 and 13.42\n"
        "tuned: 8.05 µs estimated, between 8.05 and 8.95\n"
        "The best for each shape would give 8.00 µs estimated, 0.6% below tuned.\n"
        "  m=4,n=2880,k=512    baseline\n"
        "  m=16,n=2112,k=7168  tuned\n"
    )


def test_shapes_timed_in_separate_runs_are_joined(desk):
    def keep(name, times, source=None, model="now", **fields):
        made = record(name, times, **fields)
        made.versions = {"timing model": model}
        desk.store.save(made, (source or name).encode())

    keep("a", [50.0, None, 7.0], source="a before an edit")
    keep("a", [None, None, None, 8.0], model="earlier")
    for times in ([9.0], [4.0], [None, 16.0]):
        keep("a", times)
    for times in ([None, 8.0, 7.0, 8.0], [2.0]):
        keep("b", times)
    assert scores(desk.json("diff", "a", "b")) == pytest.approx([8, 4])
    assert "a has the newest time of each shape, from 2" in desk.run("diff", "a", "b").stderr
    assert "no timed case in common" in desk.run("diff", "a", "a").stderr


def test_explain_shows_what_bench_recorded_and_runs_nothing(desk):
    for name, lost in (("padded", 0), (HOSTILE, 4096)):
        figures = {"conflicts": {"lost": lost}, "launch": {"waves": 8, "kernels": name}}
        desk.store.save(record(name, [6.0], figures=figures), f"{name} is no Python".encode())
    result = desk.run("diff", HOSTILE, "padded", "--explain", "--html", "page.html")
    page = (desk.root / "page.html").read_text()
    for text in (result.stdout, page):
        assert "4,096" in text and "0.00×" in text and "waves" not in text.partition("lost")[2]
    assert "<script" not in page


def test_long_names_and_every_mark_fit_80_columns(desk):
    names = [f"a_rather_long_name_for_variant_{index}" for index in range(3)]
    desk.keep(record(names[0], timing="leaderboard"), record(names[1], partial=True))
    desk.keep(record(names[2], TIMES[:4], scale=300, timing="measured"))
    lines = desk.run("diff", *names, "--mixed", env={"COLUMNS": "80"}).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert f"B: {names[2]}" in lines


def test_a_side_is_a_name_an_id_a_file_or_an_earlier_run(desk, tmp_path):
    older, newer = record("a", [4.0]), record("a", [2.0])
    files = desk.keep(older, newer)
    for specs in (["a~1", "a"], ["a", "a"], [older.id[:6], newer.id], files):
        assert scores(desk.json("diff", *specs)) == pytest.approx([4.0, 2.0])
    assert "0.500" in hipsmith("diff", *files, cwd=tmp_path).stdout  # outside any workspace


def test_a_submission_is_found_by_path_or_as_a_copy(recipes):
    shutil.copy(recipes.root / "submissions/two.py", recipes.root / "copy.py")
    result = recipes.json("diff", "submissions/one.py", "copy.py")
    assert [each["name"] for each in result["records"]] == ["one", "two"]
    assert result["warnings"] == []
    assert recipes.json("diff", "submissions/one.yaml", "two.py") == result


def test_files_of_one_name_are_told_apart_by_their_paths(desk):
    for folder, time in (("old", 4.0), ("new", 2.0)):
        made = record("submission", [time])
        made.submission = Source("submission", f"{folder}/submission.py")
        desk.keep(made)
    result = desk.json("diff", "old/submission.py", "new/submission.py")
    assert scores(result) == pytest.approx([4.0, 2.0])
    assert result["score"]["best"] == "new/submission.py"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["a"], "two sides"),
        (["a", "nobody"], "nobody has no record yet"),
        (["a", "a~1"], "only 1 comparable record"),
        (["a", "untimed"], "untimed has no times"),
        (["a", "elsewhere"], "no timed case in common"),
        (["a", "gone.json"], "gone.json: cannot be read"),
        (["a", "a", "--fail-above", "nan"], "not a percentage"),
        (["a", "a", "--csv", "-", "--html", "-"], "only one format"),
        (["a", "a", "--write-recipe", "best"], "is not a recipe"),
    ],
)
def test_bad_usage_names_its_cause(desk, args, cause):
    desk.keep(record("a", [1.0]), record("untimed", []), record("elsewhere", [None, 1.0]))
    result = desk.run("diff", *args)
    assert result.exit_code == 2
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("edited", "cause"),
    [
        ("kernels/plain.hip", "one.yaml or one of its templates has changed"),
        ("submissions/one.py", "one.py has changed"),
    ],
)
def test_an_edit_makes_a_record_stale(recipes, edited, cause):
    (recipes.root / edited).touch()
    assert recipes.run("diff", "one", "two").stderr == ""
    with (recipes.root / edited).open("a") as file:
        file.write("\nedited = 1;\n")
    assert cause in recipes.run("diff", "one", "two").stderr
    assert recipes.json("diff", "one", "two")["records"][0]["stale"]


def test_no_recipe_is_written_from_times_of_older_code(recipes):
    (recipes.root / "kernels/plain.hip").write_text(TEMPLATE + "int edited;\n")
    result = recipes.run("diff", "one", "two", "--write-recipe", "best")
    assert result.exit_code == 2 and "has changed since it was timed" in result.stderr


@pytest.mark.parametrize(
    "unlike", [{"timing": "measured"}, {"device": "H200"}, {"phase": "ranked"}]
)
def test_unlike_records_are_compared_only_on_request_and_marked(desk, unlike):
    desk.keep(record("a"), record("b", scale=0.5, **unlike))
    refused = desk.run("diff", "a", "b")
    assert refused.exit_code == 2 and "--mixed" in refused.stderr
    assert desk.run("diff", "a", "b", "--mixed").stdout.startswith("Mixed records")
    result = desk.json("diff", "a", "b", "--mixed")
    assert result["mixed"] and result["combined_us"] is result["score"]["best"] is None


def test_names_resolve_to_a_kind_that_both_have(desk):
    desk.keep(record("a", [4.0]), record("b", [2.0]), record("b", [9.0], timing="leaderboard"))
    assert scores(desk.json("diff", "a", "b")) == pytest.approx([4.0, 2.0])
    desk.keep(record("a", [8.0], timing="leaderboard"))
    assert scores(desk.json("diff", "a", "b")) == pytest.approx([8.0, 9.0])
    assert scores(desk.json("diff", "a", "b", "--timing", "estimated")) == pytest.approx([4.0, 2.0])


def test_the_score_covers_only_shared_cases_whatever_their_key_order_and_seed(desk):
    other = record("b", [1.0, None, 4.0])
    other.cases[0].args = {"k": 512, "m": 4, "n": 2880, "seed": 1}
    desk.keep(record("a", [2.0, 100.0, 8.0]), other)
    result = desk.json("diff", "a", "b")
    assert scores(result) == pytest.approx([4.0, 2.0])
    assert result["cases"][1]["times"][1]["absent"] == "missing"
    assert "2 of 3 cases" in result["warnings"][0]


def test_a_partial_or_failed_side_is_marked_and_never_the_best(desk):
    racy = record("racy", scale=0.5)
    racy.findings.append(Finding("race", "error", "two waves write one word"))
    desk.keep(record("whole"), record("cheap", scale=0.5, partial=True), racy)
    result = desk.run("diff", "whole", "cheap", "racy")
    assert "3.00*" in result.stdout and "* partial" in result.stdout
    assert "racy failed" in result.stderr
    assert {case["best"] for case in desk.json("diff", "whole", "cheap", "racy")["cases"]} == {
        "whole"
    }


def test_the_best_of_each_shape_becomes_a_recipe(recipes):
    result = recipes.json("diff", "one", "two", "--write-recipe", "best")
    assert result["combined_us"] == pytest.approx(4.0)
    best = load_recipe(Workspace.find(recipes.root), recipes.root / "submissions/best.yaml")
    assert [best.entry_for(args).parameters["waves"] for args in SHAPES[:4]] == [1, 2, 2, 2]
    assert best.description == "The best of two, one for each shape."
    assert recipes.run("render", "best").exit_code == 0
    assert "--force" in recipes.run("diff", "one", "two", "--write-recipe", "best").stderr


@pytest.mark.parametrize(
    ("other", "limit", "exit_code"),
    [
        (record("b", scale=1.10, timing="measured"), "5", 1),
        (record("b", scale=1.10, timing="measured"), "15%", 0),
        (record("b", scale=1.02, timing="measured"), "1", 0),  # within noise
        (record("b", TIMES[:3], timing="measured"), "5", 3),
        (record("b", timing="measured", partial=True), "5", 3),
    ],
)
def test_fail_above(desk, other, limit, exit_code):
    desk.keep(record("a", timing="measured"), other)
    assert desk.run("diff", "a", "b", "--fail-above", limit).exit_code == exit_code
    result = desk.json("diff", "a", "b", "--fail-above", limit, exit_code=exit_code)
    assert result["passed"] == (exit_code == 0)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_the_history_s_page_plots_each_kind_of_time_apart(desk):
    failed = record("broken")
    failed.cases[0].passed = False
    desk.keep(record(HOSTILE), record("b", scale=0.5), record("c", timing="measured"), failed)
    page = Page(desk.run("results", "--html", "-").stdout)
    assert (page.tags.count("svg"), page.tags.count("circle")) == (2, 3)
    assert HOSTILE.replace("\x1b", r"\x1b") in page.text and "script" not in page.tags
    assert f"{record('c').score_us:.2f} µs measured" in page.text
    assert desk.run("results", "--html", "mine.py").exit_code == 2


def test_exports_agree_and_keep_a_name_as_text(desk):
    rng = random.Random(1)
    files = desk.keep(measured("a", rng), measured(HOSTILE, rng, scale=2))
    result = desk.run("diff", *files, "--csv", "t.csv", "--markdown", "t.md", "--html", "t.html")
    shown = HOSTILE.replace("\x1b", r"\x1b")
    assert shown in result.stdout and "\x1b" not in result.output
    ratio = desk.json("diff", *files)["score"]["times"][1]["ratio"]

    *_, last = csv.DictReader((desk.root / "t.csv").read_text().splitlines())
    assert (last["name"], last["timing"], last["verdict"]) == (f"'{shown}", "measured", "slower")
    assert float(last["ratio"]) == pytest.approx(ratio, rel=1e-5)

    markdown = MarkdownIt().enable("table").render((desk.root / "t.md").read_text())
    report = Page((desk.root / "t.html").read_text())
    for page in (Page(markdown), report):
        assert shown in page.text and f"{ratio:.3f}" in page.text and "measured" in page.text
        assert "script" not in page.tags
    assert Page(markdown).tags.count("td") == 6 * 7
    assert report.tags.count("circle") == 7
    assert not {"src", "href"} & report.attributes
