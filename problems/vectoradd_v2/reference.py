"""vectoradd_v2 in plain torch. A case in leaderboard.yaml holds generate_input's arguments."""

import torch

from task import input_t, output_t


def generate_input(size: int, seed: int) -> input_t:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device).manual_seed(seed)
    a, b = (
        torch.randn(size, size, dtype=torch.float16, device=device, generator=generator)
        for _ in range(2)
    )
    return a, b, torch.empty_like(a)


def ref_kernel(data: input_t) -> output_t:
    a, b, _ = data
    return a + b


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
