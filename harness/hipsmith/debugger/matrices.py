"""A matrix instruction's registers as matrices. The layouts are those of the emulator's core."""

import re
from collections.abc import Sequence

import numpy as np

from hipsmith.debugger.formats import Numbers, Words, decode, listed
from hipsmith.debugger.snapshot import Matrices
from hipsmith.emulator import abi

_NAME = re.compile(r"v_mfma_(?:scale_)?([fi]32)_(\d+)x\d+x(\d+)_([a-z]\w*)")
_BLOCK_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")  # by cbsz for A, and by blgp for B
_BLOCK = 32
_VECTOR, _AS_BYTES = 3, 16  # an operand's file, and the modifier of a scale that counts as bytes


def read_matrices(
    name: str, record: abi.Instruction, before: Sequence[Words], result: Words, *, fnuz: bool
) -> Matrices | None:
    """`before` has each operand's words in each lane. None for f64 and for several tiles."""
    if not (match := _NAME.fullmatch(name)):
        return None
    sums, edge, depth, kinds = match[1], int(match[2]), int(match[3]), match[4].split("_")
    if kinds == ["f8f6f4"]:
        if max(record.cbsz, record.blgp) >= len(_BLOCK_FORMATS):
            return None
        kinds = [_BLOCK_FORMATS[record.cbsz], _BLOCK_FORMATS[record.blgp]]
    elif record.blgp or kinds == ["xf32"]:
        return None
    a, b = (
        _factor(decode(words, kind, fnuz=fnuz), edge, depth, in_halves=kind.endswith("8"))
        for words, kind in ((before[1], kinds[0]), (before[2], kinds[-1]))
    )
    start = np.broadcast_to(before[3], result.shape)
    c, d = (_accumulator(decode(words, sums), edge) for words in (start, result))
    matrices = Matrices(listed(a), listed(b), listed(c), listed(d))
    if len(before) > 4:
        matrices.a_scales, matrices.b_scales = (
            listed(_scales(record, side, before[4 + side], edge), integers=True) for side in (0, 1)
        )
    return matrices


def _factor(values: Numbers, edge: int, depth: int, *, in_halves: bool) -> Numbers:
    """Lane l has a run of row l % edge. With 32 values of 8 bits, it has one in each half of K."""
    groups = len(values) // edge
    held = values[:, : depth // groups]
    halves = 2 if in_halves and held.shape[1] == _BLOCK else 1
    return held.reshape(groups, edge, halves, -1).transpose(1, 2, 0, 3).reshape(edge, depth)


def _accumulator(values: Numbers, edge: int) -> Numbers:
    """Lane l has column l % edge, in runs of four rows."""
    return (
        values.reshape(len(values) // edge, edge, -1, 4).transpose(2, 0, 3, 1).reshape(edge, edge)
    )


def _scales(record: abi.Instruction, side: int, words: Words, edge: int) -> Numbers:
    operand = record.operands[4 + side]
    byte = (record.op_sel >> side & 1) + 2 * (record.op_sel_hi >> side & 1)
    shift = 8 * byte if operand.file == _VECTOR or operand.modifiers & _AS_BYTES else 23
    return decode(words >> np.uint32(shift), "e8m0")[:, 0].reshape(-1, edge).T
