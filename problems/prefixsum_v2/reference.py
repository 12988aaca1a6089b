"""prefixsum_v2 in plain torch. A case in leaderboard.yaml holds generate_input's arguments."""

import torch

from task import input_t, output_t


def generate_input(size: int, seed: int) -> input_t:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device).manual_seed(seed)
    x = torch.randn(size, device=device, generator=generator)
    return x, torch.empty_like(x)


def ref_kernel(data: input_t) -> output_t:
    x, _ = data
    return x.cumsum(0, dtype=torch.float64)


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    expected = ref_kernel(data)
    if output.shape != expected.shape:
        return False, "SIZE MISMATCH"
    slack = 1e-5 * len(expected) ** 0.5  # rounding errors grow as a random walk does
    wrong = int(
        (
            ~torch.isclose(
                output.to(expected.dtype), expected, rtol=slack, atol=slack, equal_nan=True
            )
        ).sum()
    )
    return wrong == 0, f"Number of mismatched elements: {wrong}" if wrong else ""
