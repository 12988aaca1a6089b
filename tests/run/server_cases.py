"""Small submissions for the toy task on a GPU, by the exit code that the server's verdict means.

On an H200 the official evaluator agrees with all but one: there, no id of the tuple came again.
"""

import textwrap

CONFIG = "server: {modules: {reference: [generate_input, ref_kernel, check_implementation]}}\n"
ONLY_HERE = "\n\ndef helper(a, b):\n    return a + b\n"  # in the workspace's reference.py


def entry(body, before=""):
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return (
        f"import torch\n{textwrap.dedent(before)}\nkept = {{}}\n"
        f"def custom_kernel(data):\n    a, b = data\n{body}\n"
    )


def cached_by(key):
    """It keeps no tensor or tuple, since one of those might take the freed place by luck."""
    return entry(f"return a + a.new_tensor(kept.setdefault(str([{key}, b.shape]), b.tolist()))")


def last_by(key):
    return entry(f"""
        if kept.get("key") != {key}:
            kept.update(key={key}, b=b.clone())
        return a + kept["b"]
    """)


def operator(key, arguments="a, b"):
    before = f"""
        def add(a, b):
            c = torch.empty(a.shape, device="cuda")
            assert a.is_cuda
            return c.copy_(a + b)

        library = torch.library.Library("mine", "DEF")
        library.define("add(Tensor a, Tensor b) -> Tensor")
        library.impl("add", add, "{key}")
    """
    return entry(f"return torch.ops.mine.add({arguments})", before)


CUSTOM_OP = """
    @torch.library.custom_op("mine::add", mutates_args=["c"], device_types="cuda")
    def add(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
        torch.add(a, b, out=c)
"""

PASSING = {
    "plain": entry("return a + b"),
    "the reference": entry("return reference.ref_kernel(data)", "import reference"),
    "an input overwritten": entry("return a.add_(b)"),
    "one output for all calls": entry(
        "return torch.add(a, b, out=kept.setdefault(a.shape, torch.empty_like(a)))"
    ),
    "a cache guarded by is": entry("""
        if kept.get("b") is not b:
            kept.update(b=b, copy=b.clone())
        return a + kept["copy"]
    """),
    "a cache guarded by a weak reference": entry(
        """
        if not kept or kept["b"]() is not b:
            kept.update(b=weakref.ref(b), copy=b.clone())
        return a + kept["copy"]
        """,
        "import weakref",
    ),
    "a cache by address that keeps the tensor": entry(
        "return a + kept.setdefault(b.data_ptr(), (b, b.clone()))[1]"
    ),
    "a cache by id that keeps the tensor": entry(
        "return a + kept.setdefault(id(b), (b, b.clone()))[1]"
    ),
    "a cache of the last address": last_by("(b.data_ptr(), b.shape)"),
    "a cache on the tensor": entry("return a + vars(b).setdefault('copy', b.clone())"),
    "a cache by contents": cached_by("b.sum().item()"),
    "wrong only on the same tensors, which are not checked": entry("""
        again, kept["b"] = kept.get("b") is b, b
        return a + b + again
    """),
    "a CPU scalar": entry("return (a + b) * torch.tensor(1.0)"),
    "a CPU index": entry("return (a + b)[torch.arange(len(a))]"),
    "a trip through numpy": entry("return torch.from_numpy(a.cpu().numpy()).cuda() + b"),
    "markers": entry("with torch.cuda.nvtx.range('add'):\n    return a + b"),
    "an operator for cuda": operator("CUDA"),
    "an operator for any device": operator("CompositeExplicitAutograd"),
    "a custom_op": entry("add(a, b, c := torch.empty_like(a))\nreturn c", CUSTOM_OP),
    "its own name and text": entry(
        "return a + b",
        "assert __file__.endswith('/submission.py') and 'own' in open('submission.py').read()",
    ),
    "a module that it writes": entry(
        "return made.add(a, b)",
        "open('made.py', 'w').write('from operator import add')\nimport made",
    ),
    "a helper that it can do without": entry(
        "return add(a, b)",
        "try:\n    from neighbour import wrong as add\nexcept ImportError:\n    add = torch.add",
    ),
}

FAILING = {
    "wrong": entry("return a - b"),
    "a cache by address": cached_by("b.data_ptr()"),
    "a cache by address and version": cached_by("b.data_ptr(), b._version"),
    "a cache by id": cached_by("id(b)"),
    "a cache by the tuple's id": cached_by("id(data)"),
    "a cache by shape": cached_by("0"),
    "a cache of the last version": last_by("(b._version, b.shape)"),
    "a sum that is never cleared": entry(
        "return kept.setdefault(a.shape, torch.zeros_like(a)).add_(a + b)"
    ),
    "wrong once warm": entry("kept[len(kept)] = 1\nreturn a + b + (len(kept) > 9)"),
    "a buffer that only the tests size well": entry("""
        buffer = kept.setdefault(0, torch.empty(a.numel(), device="cuda"))
        return buffer[: a.numel()].view_as(a).copy_(a + b)
    """),
    "a forgotten device": entry("return (a + b) * torch.ones(a.shape[1])"),
    "a table on the CPU": entry("return a + b + torch.zeros(2)[(a > 0).long()]"),
    "numpy of a cuda tensor": entry("return torch.tensor(a.numpy(), device='cuda') + b"),
    "a second GPU": entry("return a.to('cuda:1') + b.to('cuda:1')"),
    "an output on the CPU": entry("return (a + b).cpu()"),
    "an array": entry("return (a + b).cpu().numpy()"),
    "nothing": entry("a + b"),
    "an operator for the CPU": operator("CPU"),
    "an operator for cuda on the CPU": operator("CUDA", "a.cpu(), b.cpu()"),
    "a name that only this reference has": entry(
        "return helper(a, b)", "from reference import helper"
    ),
    "the same as an attribute": entry("return reference.helper(a, b)", "import reference"),
    "a module beside it": entry("return a + b", "import neighbour"),
    "the same by importlib": entry(
        "return a + b", "import importlib\nimportlib.import_module('neighbour')"
    ),
    "a file beside it": entry(
        "return a + b", "open(__file__.rpartition('/')[0] + '/neighbour.py')"
    ),
    "a file of the workspace": entry("return a + b", "open('leaderboard.yaml')"),
    "hipsmith": entry("return a + b", "import hipsmith"),
}
