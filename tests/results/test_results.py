"""`hipsmith results`, through the command line."""

from hipsmith.results import Record, Source
from results.history import TIMES, record


def test_the_best_comes_first_and_unlike_times_are_never_ranked_together(desk):
    broken = record("broken", scale=0.1, timing="leaderboard")
    broken.cases[0].passed = False
    scored = Record(Source("scored"), timing="leaderboard", device="MI355X", mode="leaderboard")
    scored.server_score_us = 99.0
    desk.keep(
        broken,
        record("one shape", TIMES[:1], scale=0.1),
        record("partial", scale=0.1, partial=True),
        record("estimate", scale=0.5),
        record("slow", scale=3, timing="leaderboard"),
        record("fast", scale=2, timing="leaderboard"),
        record("ranked", scale=4, timing="leaderboard", phase="ranked"),
        scored,
        record("hopper", timing="measured", device="H100"),
    )
    listed = [(each["name"], each["group"]) for each in desk.json("results")["records"]]
    assert listed == [
        ("ranked", "leaderboard times (ranked) on MI355X"),
        ("scored", "leaderboard times (ranked) on MI355X"),
        ("fast", "leaderboard times on MI355X"),
        ("slow", "leaderboard times on MI355X"),
        ("hopper", "measured times on H100"),
        ("estimate", "estimated times for an emulated MI355X"),
        ("partial", "estimated times for an emulated MI355X, partial"),
        ("one shape", "estimated times for an emulated MI355X, for m=4,n=2880,k=512"),
        ("broken", "failed, or without a time"),
    ]


def test_filters_and_limit(desk):
    assert "No records yet" in desk.run("results").stdout
    desk.keep(record("a", scale=2), record("a"), record("b", timing="measured"))
    text = desk.run("results", "a", "--limit", 1).stdout
    assert "8.31 µs estimated  a\n  and 1 more" in text and "measured" not in text
    assert [each["name"] for each in desk.json("results", "--timing", "measured")["records"]] == [
        "b"
    ]


def test_restoring_gives_the_exact_bytes_and_overwrites_only_on_request(desk):
    old = record("../a")
    desk.store.save(old, b"old\r\n\xff")
    desk.store.save(record("../a"), b"new")
    assert desk.run("results", "--restore", old.id[:8]).exit_code == 0
    restored = desk.root / f"_a-{old.id[:8]}.py"
    assert restored.read_bytes() == b"old\r\n\xff"

    assert desk.run("results", "--restore", "../a", "-o", restored).exit_code == 2
    assert restored.read_bytes() == b"old\r\n\xff"
    assert desk.run("results", "--restore", "../a", "-o", restored, "--force").exit_code == 0
    assert restored.read_bytes() == b"new"


def test_a_source_that_is_damaged_or_was_never_kept_is_not_restored(desk):
    desk.keep(record("bare"))
    desk.store.save(record("a"), b"code")
    next((desk.store.folder / "sources").iterdir()).write_bytes(b"rotted")
    assert "missing or damaged" in desk.run("results", "--restore", "a").stderr
    assert "has no source" in desk.run("results", "--restore", "bare").stderr
    assert not list(desk.root.glob("*.py"))


def test_advice_names_the_command_that_gives_the_missing_kind_of_time(desk):
    desk.keep(record("my kernel"))
    result = desk.run("diff", "my kernel", "my kernel", "--timing", "leaderboard")
    assert "`hipsmith submit 'my kernel' --mode benchmark`" in result.stderr


def test_an_error_names_its_file_from_the_current_folder(desk):
    (desk.root / "leaderboard.yaml").write_text("")
    assert desk.run("results").stderr == "error: leaderboard.yaml: is empty\n"
