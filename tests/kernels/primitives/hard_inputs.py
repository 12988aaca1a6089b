"""Appended to a problem's reference.py: its inputs, changed into what the task never draws."""

import torch

drawn, check = generate_input, check_implementation  # noqa: F821
SPECIAL = [torch.inf, -torch.inf, torch.nan, -torch.nan, 0.0, -0.0, 1e-42, -1e-42, 3e38, -3e38]


def scatter(x, values):
    x[torch.randperm(len(x))[: len(values)]] = torch.tensor(values[: len(x)]).to(x)
    return x


KINDS = {
    "drawn": lambda x: x,
    "equal": lambda x: torch.full_like(x, 3),
    "sorted": lambda x: x.sort().values,
    "reversed": lambda x: x.sort(descending=True).values,
    "normal": torch.randn_like,
    "few": lambda x: torch.randint_like(x, -3, 4),
    "bits": lambda x: (
        torch.randint(-(2**31), 2**31, x.shape).int().view(torch.float32).to(x.device)
    ),
    "special": lambda x: scatter(torch.randn_like(x), SPECIAL * (len(x) // 20 + 1)),
    "outliers": lambda x: scatter(x, [-1e30, 1e30]),
    "infinite": lambda x: scatter(x, [torch.inf]),
    "undefined": lambda x: scatter(x, [torch.inf, -torch.inf]),
    "cancelling": lambda x: scatter(torch.ones_like(x), [1e12, -1e12]),
}


def generate_input(size, kind, offset, **others):
    """The output holds `offset`, from which the submission learns how to misalign the tensors."""
    torch.manual_seed(size)
    *inputs, output = drawn(size=size, seed=size, **others)
    return *(KINDS[kind](x.flatten()).view(x.shape) for x in inputs), output.fill_(offset)


def check_implementation(data, output):
    if __doc__.startswith("sort"):  # every bit, though NaNs may change places
        given, got = (x.view(torch.int32).sort().values for x in (data[0], output))
        exact = torch.isclose(output, data[0].sort().values, rtol=0, atol=0, equal_nan=True)
        return bool(exact.all()) and torch.equal(given, got), "not the input in order"
    return check(data, output)
