"""The host sees a copy to or from pinned memory end only when it waits."""

import pytest
from host.texts import errors, submission

HIP = """
__global__ void nothing() {}
float run(torch::Tensor one, int wait) {
  float* pinned;
  hipHostMalloc((void**)&pinned, 4);
  *pinned = 0;
  hipEvent_t event;
  hipEventCreate(&event), hipEventRecord(event, 0);
  if (wait == 1) hipMemcpy(pinned, one.data_ptr(), 4, hipMemcpyDeviceToHost);
  else hipMemcpyAsync(pinned, one.data_ptr(), 4, hipMemcpyDeviceToHost, 0);
  nothing<<<1, 1>>>();
  if (wait == 2) hipStreamSynchronize(0);
  while (wait == 3 && hipStreamQuery(0) != hipSuccess) continue;
  if (wait == 4) hipEventRecord(event, 0);
  hipEventSynchronize(event);
  return *pinned;
}
"""
SETTING = """
one, pinned = torch.ones(1, device="cuda"), torch.zeros(1, pin_memory=True)
array, event = pinned.numpy(), torch.cuda.Event()
"""
DOWNLOAD = "pinned.copy_(one, non_blocking=True)"


def judged(judge, statements):
    return judge(submission(HIP, f"{SETTING}{statements}\nreturn a + b"))


@pytest.mark.parametrize(
    "early",
    [
        f"{DOWNLOAD}.item()",
        f"{DOWNLOAD}.tolist()",
        f"event.record(); {DOWNLOAD}; event.synchronize(); pinned.item()",
        "one.to('cpu', non_blocking=True) + 1",
        "pinned.cuda(non_blocking=True); pinned.zero_()",
    ],
)
def test_torch_s_early_access_is_a_race(judge, early):
    assert errors(judged(judge, early)) == [("race", judge.line_of(early))]


def test_all_other_readers_see_the_old_bytes_until_a_wait(judge):
    statements = f"""\
assert [module.run(one, wait) for wait in range(5)] == [0, 1, 1, 1, 1]
for wait in (torch.cuda.synchronize, event.synchronize, event.query, one.item, one.cpu):
    pinned.zero_(), {DOWNLOAD}, event.record()
    on_device = pinned.to("cuda", non_blocking=True)
    assert array[0] == 0
    wait()
    assert array[0] == pinned.item() == on_device.item() == 1
assert torch.zeros(1).copy_(one, non_blocking=True).item() == 1  # pageable memory"""
    record = judged(judge, statements)
    assert record.passed, record.findings
