"""Parts of torch that work on the server's GPU, and so must not fail a right file here."""

import pytest
from host.texts import submission

FEATURES = """
import copy, io, pickle
import torch._inductor.config
from torch.utils.checkpoint import checkpoint

torch._inductor.config.coordinate_descent_tuning = True
torch.use_deterministic_algorithms(True)
torch.backends.cuda.preferred_blas_library("hipblaslt")
properties = torch.cuda.get_device_properties(0)
assert not properties.is_integrated and properties.regs_per_multiprocessor == 2**17
assert not hasattr(properties, "no_such_figure")


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return 2 * x

    @staticmethod
    def backward(context, gradient):
        assert gradient.is_cuda
        return module.run(gradient.contiguous(), torch.ones(4, 64, device="cuda"))
"""
USES = """
x = torch.zeros(4, 64, device="cuda", requires_grad=True)
Doubled.apply(x).sum().backward()
assert x.grad.is_cuda and x.grad.eq(2).all()
checkpoint(torch.sin, x, use_reentrant=False).sum().backward()
torch.optim.Adam([x], lr=1).step()
assert x.grad.eq(3).all() and x.add(1).abs().max() < 1e-3
assert torch.func.grad(lambda row: row.square().sum())(a).equal(2 * a)
assert torch.func.jvp(torch.neg, (a,), (b,))[1].equal(-b)
assert torch.unravel_index(a.argmax(), a.shape)[0].is_cuda
with torch.cuda.device_of(a), torch.cuda.device(None):
    assert torch.jit.trace(lambda x: x * 2, a)(b).equal(2 * b)
assert torch.tensor([1.0], device="cuda", requires_grad=True).is_leaf
assert copy.deepcopy(a).is_cuda and not copy.deepcopy(a.cpu()).is_cuda
assert pickle.loads(pickle.dumps(a)).equal(a) and not pickle.loads(pickle.dumps(a.cpu())).is_cuda
torch.save([a, a.cpu()], saved := io.BytesIO())
for to, places in {None: ["cuda", "cpu"], "cpu": ["cpu"] * 2, a.device: ["cuda"] * 2}.items():
    loaded = torch.load(io.BytesIO(saved.getvalue()), to)
    assert [each.device.type for each in loaded] == places and loaded[1].cuda().equal(a)
assert a.untyped_storage().device == a.device and a.untyped_storage().is_cuda
assert not a.cpu().untyped_storage().is_cuda
assert (a.to_sparse() @ b.T).is_cuda
half = a.half()
assert torch._softmax(half, 1, True).equal(half.float().softmax(1))
gradient = torch._softmax_backward_data(a, b, 1, torch.half)
assert gradient.equal(torch._softmax_backward_data(a, b, 1, torch.float).half())
assert torch.mm(half, half.T, out_dtype=torch.float32).equal(half.float() @ half.float().T)
with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION):
    assert torch.nn.functional.scaled_dot_product_attention(*[a[None, None]] * 3).is_cuda
with torch.inference_mode():
    assert a.T.contiguous().to(torch.half).cpu().cuda().reshape(-1).subtract(1).is_cuda
    spectrum = torch.fft.hfftn(a)
assert spectrum.allclose(torch.fft.hfftn(a))
grown = torch.add(a, b, out=a[:1].clone().resize_(0))
return torch.vmap(lambda row: row.to(a.device) * torch.ones(64, device=row.device))(grown)
"""
MX_PRODUCT = """
values = torch.ones(128, 128, device="cuda").to(torch.float8_e4m3fn)
scales = torch.ones(128, 4, device="cuda").to(torch.float8_e8m0fnu)
torch._scaled_mm(values, values.T, scales, scales, out_dtype=torch.bfloat16)"""


def test_a_right_file_may_use_them(judge):
    judge.passes(submission(body=USES, after=FEATURES))


@pytest.mark.parametrize(
    ("statement", "exit_code"),
    [
        ("torch.ops.aten._cudnn_init_dropout_state(0.5, True, 1, device='cuda')", 3),
        ("torch.cuda.get_device_properties(0).memory_bus_width", 3),
        ("torch.empty(0, device='cuda').untyped_storage().resize_(64)", 3),
        (MX_PRODUCT, 3),
        ("torch.fft.fft(a.half())", 3),
        ("torch.fft.fft(a.half().cpu())", 1),
        ("a @ b", 1),
        ("a[torch.tensor([4], device='cuda')]", 1),
    ],
)
def test_only_what_the_cpu_lacks_goes_unjudged(judge, statement, exit_code):
    assert judge(submission(body=f"{statement}\nreturn a + b")).exit_code == exit_code
