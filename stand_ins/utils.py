"""A stand-in for the evaluator's helpers, which files copied from a reference tend to import."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

Verdict = tuple[bool, str]


def set_seed(seed: int = 42) -> None:
    for seeder in (random.seed, np.random.seed, torch.manual_seed):
        seeder(seed)


def get_device(use_cuda: bool = True) -> torch.device:
    return torch.device("cuda" if use_cuda and torch.cuda.is_available() else "cpu")


def clear_l2_cache_large() -> None:
    """The emulator's caches are cold for every call anyway."""


def verbose_allclose(
    received: torch.Tensor,
    expected: torch.Tensor,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    max_print: int = 5,
) -> tuple[bool, list[str]]:
    if received.shape != expected.shape:
        return False, ["SIZE MISMATCH"]
    got, wanted = received.float(), expected.float()
    wrong = ~torch.isclose(got, wanted, rtol, atol, equal_nan=True)
    if wrong.any():
        return False, [f"Number of mismatched elements: {int(wrong.sum())}"]
    return True, [f"Maximum error: {(got - wanted).abs().max()}"]


def verbose_allequal(
    received: torch.Tensor, expected: torch.Tensor, max_print: int = 5
) -> tuple[bool, list[str]]:
    count = int((received != expected).sum())
    return not count, [f"Number of mismatched elements: {count}"] if count else []


def match_reference(
    data: Any,
    output: torch.Tensor,
    reference: Callable[[Any], torch.Tensor],
    rtol: float = 1e-5,
    atol: float = 1e-8,
    tol_err_ratio: float = 0.05,
) -> Verdict:
    is_close, lines = verbose_allclose(output, reference(data), rtol, atol)
    return is_close, lines[0]


def make_match_reference(
    reference: Callable[[Any], torch.Tensor], **tolerances: float
) -> Callable[[Any, torch.Tensor], Verdict]:
    return lambda data, output: match_reference(data, output, reference, **tolerances)
