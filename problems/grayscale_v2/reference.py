"""grayscale_v2 in plain torch. A case in leaderboard.yaml holds generate_input's arguments."""

import torch

from task import input_t, output_t

WEIGHTS = (0.2989, 0.5870, 0.1140)  # of red, green and blue


def generate_input(size: int, seed: int) -> input_t:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device).manual_seed(seed)
    image = torch.rand(size, size, 3, device=device, generator=generator)
    return image, image.new_empty(size, size)


def ref_kernel(data: input_t) -> output_t:
    image, _ = data
    return (image * image.new_tensor(WEIGHTS)).sum(-1)


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    expected = ref_kernel(data)
    if output.shape != expected.shape:
        return False, "SIZE MISMATCH"
    wrong = int(
        (
            ~torch.isclose(
                output.to(expected.dtype), expected, rtol=1e-4, atol=1e-4, equal_nan=True
            )
        ).sum()
    )
    return wrong == 0, f"Number of mismatched elements: {wrong}" if wrong else ""
