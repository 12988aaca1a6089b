"""What each job of others.cu takes, and what it must give."""

import itertools

import torch


def integers(dtype, *shape):
    return torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max, shape, dtype=dtype)


def compose(steps):
    def then(first, second):
        return second[0] * first[0] % 2**32, (second[0] * first[1] + second[1]) % 2**32

    return torch.tensor(list(itertools.accumulate(steps.tolist(), then))).int()


def percents(x):
    return (x[(x >= 0) & (x < 1)] * 100).long().bincount(minlength=100)


JOBS = {
    "halve": (lambda n: integers(torch.int8, n), lambda x: x.double() / 2),
    "maximum": (lambda n: -torch.rand(n), lambda x: x.max().view(1)),
    "total": (lambda n: integers(torch.int16, n), lambda x: x.sum().view(1)),
    "percents": (torch.randn, percents),
    "compose": (lambda n: integers(torch.int32, n, 2) | 1, compose),
    "ascending": (lambda n: integers(torch.int32, n), lambda x: x.sort().values),
    "descending": (
        lambda n: torch.cat([torch.randn(n).double(), torch.tensor([torch.nan, -torch.inf])]),
        lambda x: x.sort(descending=True).values,
    ),
}


def generate_input(job, size):
    torch.manual_seed(size)
    draw, solve = JOBS[job]
    x, device = draw(size), "cuda" if torch.cuda.is_available() else "cpu"
    return x.to(device), torch.empty_like(solve(x), device=device), list(JOBS).index(job)


def ref_kernel(data):
    x, _, job = data
    return list(JOBS.values())[job][1](x.cpu()).to(x.device)


def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data), rtol=0, atol=0, equal_nan=True), "they differ"
