"""histogram_v2 in plain torch. A case in leaderboard.yaml holds generate_input's arguments."""

import torch

from task import input_t, output_t

BINS = 256


def generate_input(size: int, contention: int, seed: int) -> input_t:
    """Uniform bytes, of which `contention` percent are then set to one value."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device).manual_seed(seed)
    x, common = (
        torch.randint(BINS, shape, dtype=torch.uint8, device=device, generator=generator)
        for shape in ((size,), ())
    )
    chosen = torch.rand(size, device=device, generator=generator) < contention / 100
    return torch.where(chosen, common, x), x.new_empty(BINS, dtype=torch.int64)


def ref_kernel(data: input_t) -> output_t:
    x, _ = data
    return x.bincount(minlength=BINS)


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    expected = ref_kernel(data)
    if output.shape != expected.shape:
        return False, "SIZE MISMATCH"
    wrong = int((output != expected).sum())
    return wrong == 0, f"Number of mismatched elements: {wrong}" if wrong else ""
