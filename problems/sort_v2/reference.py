"""sort_v2 in plain torch. A case in leaderboard.yaml holds generate_input's arguments."""

import torch

from task import input_t, output_t


def generate_input(size: int, seed: int) -> input_t:
    """The start of a nearly square matrix. Each row is normal, with its own seed as its mean."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device)
    rows = max(int(size**0.5), 1)
    matrix = torch.empty(rows, -(-size // rows), device=device)
    for row_seed, row in enumerate(matrix, seed):
        row.normal_(generator=generator.manual_seed(row_seed)).add_(row_seed)
    x = matrix.view(-1)[:size]
    return x, torch.empty_like(x)


def ref_kernel(data: input_t) -> output_t:
    x, _ = data
    return x.sort().values


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    expected = ref_kernel(data)
    if output.shape != expected.shape:
        return False, "SIZE MISMATCH"
    wrong = int(
        (
            ~torch.isclose(
                output.to(expected.dtype), expected, rtol=1e-5, atol=1e-8, equal_nan=True
            )
        ).sum()
    )
    return wrong == 0, f"Number of mismatched elements: {wrong}" if wrong else ""
