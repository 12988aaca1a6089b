"""Statements on `g` (cuda) and `c` (CPU), by what comes of them. An H200 agrees with every row.

Run as a script on a GPU, it prints the rows with which that GPU disagrees.
"""

SETTING = """
import numpy as np, torch
g, c = torch.ones(4, 4, device="cuda"), torch.ones(4, 4)
g0, c0 = torch.tensor(2.0, device="cuda"), torch.tensor(2.0)
gi, ci = torch.tensor([0, 1], device="cuda"), torch.tensor([0, 1])
gn, cn = torch.tensor(2, device="cuda"), torch.tensor(2)
"""

ROWS = {
    "raises": """
        g + c; c * g; g == c; g @ c; g.add_(c); c.add_(g); c + g0; c0.add_(g0); c0 += g0
        torch.add(g, g, out=c); torch.add(g0, g0, out=c0); torch.where(c > 0, g, g)
        torch.cat([g, c]); torch.stack([g0, c0]); torch.equal(g, c); torch.equal(g0, c0)
        torch.nn.functional.linear(g, c); torch.einsum("ij,jk", g, c); g.masked_fill(c > 0, 1)
        g.index_select(0, ci); g.gather(0, ci[None]); g.index_add_(0, ci, g[:2]); g.take(ci)
        g[:2].repeat_interleave(ci, 0); torch.searchsorted(g[0], c[0]); torch.maximum(g, c)
        torch.nn.functional.embedding(ci, g); torch.ops.aten.add.Tensor(g, c); g.clamp(c, c)
        c[gi]; c[g > 0]; g[gi] = c[:2]; g[[0, 1]] = c[:2]; c[ci] = g[:2]
        torch.cat([g[0], torch.tensor([])]); g.clamp(max=c0)
        g.numpy(); np.asarray(g); g.pin_memory(); g.apply_(abs)
        g + torch.from_numpy(np.ones(4, "f")); g + torch.Tensor([1, 2, 3, 4])
        g + torch.frombuffer(bytearray(4), dtype=torch.uint8); g + c.pin_memory()
        g + torch.tensor([g0, g0, g0, g0]); torch.nn.Linear(4, 4)(g)
        g.to("cuda:1"); g.cuda(1); c.to(3); torch.ones(1, device="cuda:1")
        torch.cuda.set_device(1); torch.cuda.get_device_properties(1); torch.cuda.synchronize(1)
        torch.cuda.device(1).__enter__(); torch.empty(1, device="cuda", pin_memory=True)
        torch.randn(2, device="cuda", generator=torch.Generator())
        torch.randn(2, generator=torch.Generator("cuda")); g.normal_(generator=torch.Generator())
        g.int() @ g.int(); torch.mm(g.long(), g.long()); torch.empty(2**42, device="cuda")
    """,
    "cuda": """
        g + c0; c0 * g; g0 + c0; g.add_(c0); torch.where(g > 0, g, c0); g.fill_(c0)
        g.masked_fill(g > 0, c0); g[ci]; g[c > 0]; g[cn]; g[ci, gi]; g.copy_(c); g.narrow(0, 0, cn)
        c.to(g); c.type_as(g); c.to(g.device); c.cuda(); c.to(0); g.view_as(c); g.new_tensor([1])
        torch.zeros_like(c, device="cuda"); torch.as_tensor(g)
        g.tensor_split(ci)[0]; torch.randn(2, device="cuda", generator=torch.Generator("cuda"))
        torch.nn.Linear(4, 4).cuda()(g); torch.nn.Linear(4, 4, device="cuda").weight
        c.pin_memory().cuda(non_blocking=True); torch.from_numpy(np.ones(2)).cuda()
        g.index_put_((ci,), c0); g[:1].expand_as(c); g.repeat(cn, 1); g ** c0
    """,
    "cpu": """
        g.cpu(); g.to("cpu"); g.to(c); g.type_as(c); c.copy_(g); c[gn]; c.fill_(g0); c.view_as(g)
        torch.zeros(gn); torch.arange(gn); torch.tensor([g0, g0]); c.repeat(gn, 1)
        torch.zeros_like(g, device="cpu"); c.pin_memory(); torch.empty(2, pin_memory=True)
        torch.from_numpy(g.cpu().numpy()); torch.from_numpy(g.numpy(force=True)); g.cpu() + c
        torch.Tensor([1]); c.new_zeros(2); c.int() @ c.int(); torch.tensor(g.tolist())
    """,
    "works": """
        g[0] = c[0]; c[0] = g[0]; g[ci] = g[:2] * 2; g[gi] = c0; c[gi] = 1
        g[c > 0] = 3; g.data = c; g += c0
        torch.cuda.set_device(0); torch.cuda.synchronize("cuda:0"); torch.device("cuda:1")
        assert c.pin_memory().is_pinned() and not c.is_pinned(); float(g0); repr(g)
        torch.cuda.nvtx.range_push("a"), torch.cuda.nvtx.range_pop(); torch.cuda.nvtx.mark("a")
        torch.cuda.nvtx.range("a")(print)(end=""); torch.accelerator.synchronize()
        assert torch.autocast("cuda", torch.bfloat16)(torch.mm)(g, g).dtype == torch.bfloat16
        torch.cuda.max_memory_reserved(); torch.backends.cuda.matmul.allow_tf32 = True
    """,
}


def outcome(statement):
    names = {}
    exec(SETTING, names)
    try:
        try:
            code = compile(statement, "row", "eval")
        except SyntaxError:
            code = compile(statement, "row", "exec")
        result = eval(code, names)
    except (RuntimeError, TypeError, AssertionError, IndexError) as error:
        return "raises", error
    return (result.device.type if isinstance(result, names["torch"].Tensor) else "works"), result


def disagreements():
    for expected, text in ROWS.items():
        for statement in filter(None, map(str.strip, text.replace("\n", ";").split(";"))):
            found, detail = outcome(statement)
            if found != expected:
                yield f"{statement}: {found}, not {expected}: {detail}"[:300]


if __name__ == "__main__":
    print(*disagreements(), sep="\n")
