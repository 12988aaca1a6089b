"""Grids that synchronise, and the masks of the `_sync` functions."""

import pytest
from host.texts import ADD, RUN, errors, submission

SWAP = """
#include <cooperative_groups.h>
__global__ void swap_twice(const float* a, const float* b, float* c, float* between) {
  auto grid = cooperative_groups::this_grid();
  const int i = grid.thread_rank(), other = grid.size() - 1 - i;
  c[other] = a[i];
  grid.sync();
  between[other] = c[i];
  cooperative_groups::sync(grid);
  c[other] = between[other] + b[other];
}
torch::Tensor run(torch::Tensor a, torch::Tensor b) {
  auto c = torch::empty_like(a), d = torch::empty_like(a);
  void *w = a.data_ptr(), *x = b.data_ptr(), *y = c.data_ptr(), *z = d.data_ptr();
  void* arguments[] = {&w, &x, &y, &z};
  hipLaunchCooperativeKernel((void*)swap_twice, 4, 64, arguments, 0, 0);
  return c;
}
"""


def test_a_grid_s_barrier_orders_its_workgroups(judge):
    assert judge.passes(submission(SWAP), timed=True).findings == []
    assert judge(submission(SWAP.replace("grid.sync();", ""))).exit_code == 1


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        ("Cooperative", "", "crash", "not launched cooperatively"),
        (", 4, 64,", ", 10000, 64,", "launch", "room for 8,192"),
    ],
)
def test_it_needs_a_cooperative_launch_that_fits(judge, old, new, kind, words):
    [finding] = judge(submission(SWAP.replace(old, new))).findings
    assert (finding.kind, finding.severity) == (kind, "error") and words in finding.message


def test_a_mask_of_half_the_wave_traps(judge):
    record = judge(submission(ADD.replace("b[i]", "__shfl_xor_sync(0xffffffffull, b[i], 0)") + RUN))
    assert errors(record) == [("crash", judge.line_of("__shfl_xor_sync"))]
    assert "mask" in record.findings[0].message
