"""Which memory a kernel may touch, and which of it counts as written."""

import pytest
from host.texts import ADD, errors, submission

INTO = """
void run(int64_t a, int64_t b, int64_t c, int rows) {
  add<<<rows, 64>>>((float*)a, (float*)b, (float*)c);
}
"""
CALL = """
def add(a, b, rows=4):
    c = torch.empty(4, 64, device="cuda")
    module.run(a.data_ptr(), b.data_ptr(), c.data_ptr(), rows)
    return c
"""
UNWRITTEN_AND_WRONG = ("uninitialized", "mismatch")
INTO_C = "module.run(a.data_ptr(), {}, c.data_ptr(), 4)\nreturn c"


def calling(body):
    return submission(ADD + INTO, body, after=CALL)


@pytest.mark.parametrize(
    "write",
    [
        "x.copy_(b)",
        "x[:, :7] = b[:, :7]; x[:, 7:] = b[:, 7:]",
        "x.t()[::2].zero_(); x.t()[1::2].fill_(0); x += b",
        "torch.mul(b, 1, out=x)",
        "x[torch.arange(4, device='cuda')] = b",
        "torch.ops.aten.copy_.default(x, b)",
        "x = b[:1].clone().resize_(4, 64); x[1:] = b[1:]",
        "x = b.cpu().cuda()",
        "x = b.cpu().to(a.device, non_blocking=True)",
        "x = b.cpu().pin_memory()",
    ],
)
def test_what_torch_writes_is_defined(judge, write):
    record = judge.passes(calling(f"x = torch.empty_like(b)\n{write}\nreturn add(a, x)"))
    assert record.findings == []


def test_what_torch_leaves_out_is_not(judge):
    record = judge(calling("x = a.new_empty(4, 64)\nx[:, 1:] = b[:, 1:]\nreturn add(a, x)"))
    assert errors(record) == [(kind, judge.line_of("c[i] =")) for kind in UNWRITTEN_AND_WRONG]
    assert f"torch.new_empty on line {judge.line_of('new_empty')}" in record.findings[0].message


def test_an_output_must_be_written_but_not_the_rest_of_its_storage(judge):
    assert errors(judge(calling("return add(a, b, 3)"))) == [
        (kind, judge.line_of("c[i] =")) for kind in UNWRITTEN_AND_WRONG
    ]
    judge.passes(calling("c = torch.empty(9, 64, device=0)[5:]\n" + INTO_C.format("b.data_ptr()")))


def test_a_temporary_lasts_for_the_call_and_no_longer(judge):
    judge.passes(calling("c = torch.empty_like(a)\n" + INTO_C.format("b.clone().data_ptr()")))
    text = calling("c = torch.empty_like(a)\n" + INTO_C.format("KEPT"))
    kept = "KEPT = torch.zeros(2**24, device='cuda')[2**23:].data_ptr()\ndef add"
    assert errors(judge(text.replace("def add", kept)))[0][0] == "out-of-bounds"


@pytest.mark.parametrize("tensor", ["b.cpu()", "torch.ones(4, 64)", "torch.ones(4, 64) * 2"])
def test_a_kernel_cannot_reach_a_tensor_on_the_cpu(judge, tensor):
    record = judge(calling(f"x = {tensor}\nassert not x.is_cuda\nreturn add(a, x)"))
    assert errors(record)[0] == ("out-of-bounds", judge.line_of("c[i] ="))
    assert "argument 2 points at a tensor on the CPU" in record.findings[0].message


def test_a_tensor_on_the_cpu_that_lies_near_device_memory_is_no_over_read(judge):
    body = """import ctypes
near = (ctypes.c_float * 256).from_address(b.data_ptr() + 4096)
return add(a, torch.frombuffer(near, dtype=torch.float32).view(4, 64))"""
    record = judge(calling(body))
    assert errors(record) == [("out-of-bounds", judge.line_of("c[i] ="))]
    assert "argument 2 points at a tensor on the CPU" in record.findings[0].message


def test_inputs_are_named_and_not_to_be_written(judge):
    record = judge(calling("return add(a[1:], b)"))
    assert "past the end of a (1,024 bytes)" in record.findings[0].message
    record = judge.passes(calling("c = add(a, b)\nb.zero_()\nreturn c"))
    assert [(each.kind, each.line) for each in record.findings] == [
        ("input-modified", judge.line_of("b.zero_"))
    ]


def test_torch_answers_as_if_a_gpu_were_there(judge):
    judge.passes("""
        import torch

        device = torch.device("cuda:0")
        assert torch.cuda.is_available() and torch.version.hip
        assert torch.cuda.get_device_properties(0).gcnArchName.startswith("gfx950")
        generator = torch.Generator(device=device).manual_seed(1)
        noise = torch.randn(3, generator=generator, device="cuda")
        with torch.device("cuda"):
            assert torch.ones(1).is_cuda
        torch.set_default_device("cuda")
        assert torch.ones(1).is_cuda and not torch.ones(1, device="cpu").is_cuda

        @torch.compile(mode="max-autotune")
        @torch.inference_mode()
        def custom_kernel(data):
            a, b = data
            assert a.is_cuda and a.device == noise.device == device and a.cuda() is a
            start, end = (torch.cuda.Event(enable_timing=True) for _ in "ab")
            start.record()
            with torch.cuda.device(a.device):
                c = a + b
            end.record()
            torch.cuda.synchronize()
            assert start.elapsed_time(end) > 0
            return c
    """)


@pytest.mark.parametrize("make", ["torch.empty_like(a)", "torch.zeros_like(a)", "a * 2", "b"])
def test_an_overrun_lands_in_no_other_tensor(judge, make):
    body = f"""
        first, *others = [{make} for _ in range(40)]
        addresses = [each.data_ptr() for each in (first, *others)]
        assert all(address % 512 == 0 for address in addresses)
        module.run(a.data_ptr(), b.data_ptr(), first.data_ptr() + 4096, 4)
        return a + b
    """
    (fault,) = (each for each in judge(calling(body)).findings if each.severity == "error")
    assert fault.kind == "out-of-bounds" and "3,076 bytes past the end of" in fault.message


def test_an_output_left_on_the_cpu_is_pointed_out(judge):
    record = judge.passes(calling("return add(a, b).cpu()"))
    assert [finding.kind for finding in record.findings] == ["host-output"]
