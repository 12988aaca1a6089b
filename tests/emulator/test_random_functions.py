"""A share of the functions that `benchmarks/random_functions.py` compares with the host."""

import pytest
from emulator.random_functions import check
from hipsmith.target import MI355X
from hipsmith.toolchain import assemble


@pytest.mark.parametrize(
    ("seeds", "levels"),
    [(range(50), ["-O3"]), (range(50, 75), ["-O1", "-Os"]), (range(75, 80), ["-O0", "-O2"])],
    ids=str,
)
def test_the_emulator_agrees_with_the_host(seeds, levels):
    outcome = check.compare(seeds, levels)
    assert outcome.disagreements == [] and not outcome.uncompiled
    assert len(outcome.opcodes) > 100


def test_one_wrong_instruction_is_noticed(monkeypatch):
    compile_for_device = check.compile_for_device

    def with_a_fault(*arguments):
        code = compile_for_device(*arguments)
        return assemble(code.listing.replace("v_xor_b32", "v_or_b32"), MI355X)

    monkeypatch.setattr(check, "compile_for_device", with_a_fault)
    assert check.compare(range(50, 75), ["-O1"]).disagreements
