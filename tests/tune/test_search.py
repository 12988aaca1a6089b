"""The search on the real templates, against a made-up cost."""

import math

import pytest
from hipsmith.render import find_recipe, load_recipe
from hipsmith.tune.judging import Verdict
from hipsmith.tune.search import Search
from workspaces import new_workspace


def search_of(workspace, name, case):
    recipe = load_recipe(workspace, find_recipe(workspace, name))
    return Search(workspace, recipe, [], case, "a made-up machine", seed=0)


@pytest.mark.parametrize("name", ["baseline", "shared_a", "grid_split", "producer_consumer"])
def test_every_family_has_new_and_allowed_candidates_for_any_shape(tmp_path, name):
    workspace = new_workspace(tmp_path)
    for case in (*workspace.benchmarks, {"m": 1, "n": 64, "k": 64}):
        search = search_of(workspace, name, case)
        entries = [search.next_candidate() for _ in range(4)]
        assert len({str(entry.parameters) for entry in entries}) == 4
        tiles = [(each.parameters["mfma"], each.parameters["rows"]) for each in entries]
        assert all(mfma == 16 or rows >= 32 for mfma, rows in tiles)  # tile.h's `search` condition
        assert not any(each.template.violation(each.parameters, each.when) for each in entries)


def test_the_search_closes_in_on_the_best(tmp_path):
    workspace = new_workspace(tmp_path)
    search = search_of(workspace, "shared_a", workspace.benchmarks[4])
    ideal = {"waves_n": 7, "waves_k": 2, "steps": 8, "rows": 16, "tiles_n": 1}
    for _ in range(80):
        entry = search.next_candidate()
        cost = sum(abs(math.log2(entry.parameters[name] / value)) for name, value in ideal.items())
        search.record(entry, Verdict("timed", 1 + cost))
    assert search.outcome_of(search.incumbent).time_us > 3.5
    assert search.ranking()[0].time_us < 1.6
