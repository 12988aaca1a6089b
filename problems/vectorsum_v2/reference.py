"""vectorsum_v2 in plain torch. A case in leaderboard.yaml holds generate_input's arguments."""

import torch

from task import input_t, output_t


def generate_input(size: int, seed: int) -> input_t:
    """Normal values, with a mean from -100 to 100 and a deviation from 0.1 to 10."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generators = [torch.Generator(device).manual_seed(seed + i) for i in range(3)]
    x = torch.randn(size, device=device, generator=generators[0])
    mean, deviation = (torch.rand(1, device=device, generator=each) for each in generators[1:])
    return x * (deviation * 9.9 + 0.1) + (mean * 200 - 100), x.new_empty(1)


def ref_kernel(data: input_t) -> output_t:
    x, _ = data
    return x.sum(dtype=torch.float64).float()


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
