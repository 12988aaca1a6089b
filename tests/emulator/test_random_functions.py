"""A share of the functions that `benchmarks/random_functions.py` compares with the host."""

import dataclasses

import pytest
from emulator.random_functions import check


@pytest.mark.parametrize(
    ("seeds", "levels"),
    [(range(40), ["-O3"]), (range(40, 60), ["-O1", "-Os"]), (range(60, 64), ["-O0", "-O2"])],
    ids=str,
)
def test_the_emulator_agrees_with_the_host(seeds, levels):
    outcome = check.compare(seeds, levels)
    assert outcome.disagreements == []
    assert len(outcome.opcodes) > 100


def test_one_wrong_instruction_is_noticed(monkeypatch):
    compile_device = check.compile_device

    def with_a_fault(*arguments, **options):
        code = compile_device(*arguments, **options)
        return dataclasses.replace(code, listing=code.listing.replace("v_xor_b32", "v_or_b32"))

    monkeypatch.setattr(check, "compile_device", with_a_fault)
    assert check.compare(range(40, 60), ["-O1"]).disagreements
