"""The task in plain torch. A case in leaderboard.yaml holds generate_input's arguments."""

import torch

from task import input_t, output_t


def generate_input(size: int, seed: int) -> input_t:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device=device).manual_seed(seed)
    x, y = (torch.randn(size, generator=generator, device=device) for _ in range(2))
    return x, y


def ref_kernel(data: input_t) -> output_t:
    x, y = data
    return x + y


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    expected = ref_kernel(data)
    if output.shape != expected.shape:
        return False, "SIZE MISMATCH"
    wrong = int((~torch.isclose(output.float(), expected, rtol=1e-6, atol=1e-6)).sum())
    return wrong == 0, f"Number of mismatched elements: {wrong}"
