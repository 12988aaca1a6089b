"""Which inputs an element of C needs. hipsmith reads this only to explain a wrong output."""

import torch

from task import input_t

OUTPUTS = ("C",)
BLOCK = 32  # values that share a scale
BLOCK_BYTES = BLOCK // 2

Coordinates = tuple[torch.Tensor, torch.Tensor]


def depends_on(data: input_t, output: int, index: tuple[int, ...]) -> list[dict[str, torch.Tensor]]:
    """The operands of C[row, column]: A's values, B's values and B's scales.

    A kernel may take an operand from any one of the inputs that are listed for it. Each has the
    flat indices of its elements, with a row for each term of the sum, which here is a block of K.
    """
    row, column = index
    k = data[0].shape[1]
    blocks = k // BLOCK
    block = torch.arange(blocks)[:, None]
    values, codes = block * BLOCK + torch.arange(BLOCK), torch.arange(BLOCK_BYTES)

    shuffled = ((column // 16 * blocks + block) * 16 + column % 16) * BLOCK_BYTES + codes
    plain = (column * blocks + block) * BLOCK_BYTES + codes
    tile = column // 32 * _tiles_across(k) + block // 8
    scales = tile * 256 + block % 4 * 64 + column % 16 * 4 + block // 4 % 2 * 2 + column // 16 % 2
    return [
        {"A": row * k + values},
        {"B_shuffle": shuffled, "B_q": plain, "B": column * k + values},
        {"B_scale_sh": scales, "B": column * k + values},
    ]


def unshuffle(data: input_t, name: str, flat: torch.Tensor) -> tuple[str, Coordinates, int] | None:
    """What to call elements of a packed input: a title, their places in B, and each one's width."""
    k = data[0].shape[1]
    if name == "B_q":
        return "the codes of B", (flat // (k // 2), flat % (k // 2) * 2), 2
    if name == "B_shuffle":
        tile, blocks = flat // 256, k // BLOCK
        row = tile // blocks * 16 + flat // BLOCK_BYTES % 16
        return "the codes of B", (row, tile % blocks * BLOCK + flat % BLOCK_BYTES * 2), 2
    if name == "B_scale_sh":
        tile, across = flat // 256, _tiles_across(k)
        row = tile // across * 32 + flat % 2 * 16 + flat // 4 % 16
        block = tile % across * 8 + flat // 2 % 2 * 4 + flat // 64 % 4
        return "the scale of B", (row, block * BLOCK), BLOCK
    return None


def _tiles_across(k: int) -> int:
    """B's scales lie in tiles of 32 rows by 8 blocks."""
    return -(-k // (8 * BLOCK))
