"""Imports point one way, between modules as between stages."""

import ast
import graphlib
from pathlib import Path

import hipsmith
import pytest

PACKAGE = Path(hipsmith.__file__).parent


@pytest.mark.parametrize("stage", ["toolchain", "emulator"])
def test_no_modules_import_each_other_not_even_for_types(stage):
    graph = {
        f"hipsmith.{stage}.{path.stem}": {
            node.module
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom)
        }
        for path in (PACKAGE / stage).glob("*.py")
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises at a circle
    assert set(graph) <= set(order)
