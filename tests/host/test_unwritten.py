"""Unwritten memory stays so through torch's operations and through copies."""

import pytest
from host.texts import ADD, submission

SOURCE = (
    ADD
    + """
void run(int64_t a, int64_t b, int64_t c, int rows) {
  if (rows < 0) hipMemcpy((void*)c, (void*)a, 1024, hipMemcpyDeviceToDevice);
  if (rows > 0) add<<<rows, 64>>>((float*)a, (float*)b, (float*)c);
}
"""
)
HELPERS = """
def add(a, b, rows=4):
    c = torch.empty(rows, 64, device="cuda")
    module.run(a.data_ptr(), b.data_ptr(), c.data_ptr(), rows)
    return c
"""
# Each gives the right output for the garbage that the emulator happens to hold.
FAULTY = {
    "a clone": "return add(a, b).fmax(x.clone())",
    "a kernel reads the copy": "return add(a, b + x.clone().nan_to_num())",
    "in place": "c = add(a, b); c += x.nan_to_num(); return c",
    "a reduction": "x[1:] = 0; return add(a, b) + x.nansum()",
    "hipMemcpy": """y = torch.zeros_like(b); module.run(x.data_ptr(), 0, y.data_ptr(), -1)
return add(a, b + y.nan_to_num())""",
    "Python's branch": "return add(a, b) if x.isnan().all() else None",
    "a kernel's garbage": "return add(a, b).fmax(add(a, x))",
}
SOUND = {
    "a slice": "x[:2] = b[:2]; return add(a, torch.cat([x.clone()[:2], b[2:]]))",
    "selected away": "return add(a, torch.where(b == b, b, x))",
    "filled by index": "x.index_copy_(0, torch.arange(4, device='cuda'), b); return add(a, x)",
    "only its shape": "return add(a, b + torch.zeros_like(x) + x.new_zeros(64))",
    "padded rows of a kernel's": "return (add(torch.cat([a, x]), torch.cat([b, x]), 8) * 1)[:4]",
    "rows read past the end": "return add(a, b, 6)[:4].clone()",
}


def judged(judge, body):
    return judge(submission(SOURCE, f"x = torch.empty_like(b)\n{body}", after=HELPERS))


@pytest.mark.parametrize("name", FAULTY)
def test_what_comes_of_unwritten_memory_is_unwritten(judge, name):
    record = judged(judge, FAULTY[name])
    assert {(each.kind, each.severity) for each in record.findings} == {("uninitialized", "error")}


@pytest.mark.parametrize(
    "made",
    [
        "b.new(4, 64)",
        "b.new_empty(0).resize_(4, 64)",
        "b[:1].clone().resize_as_(b)",
        "torch.empty_permuted((4, 64), (1, 0), device='cuda')",
        "torch.ops.aten.empty_strided((4, 64), (64, 1), device=b.device)",
        "torch.inference_mode()(b.new)(4, 64)",
    ],
)
def test_every_way_to_allocate_gives_unwritten_memory(judge, made):
    record = judged(judge, f"return a + b + {made}[1:].nansum()")
    assert ("uninitialized", "error") in {(each.kind, each.severity) for each in record.findings}


@pytest.mark.parametrize("name", SOUND)
def test_garbage_that_torch_drops_is_harmless(judge, name):
    record = judged(judge, SOUND[name])
    assert record.passed, (record.findings, record.cases)
