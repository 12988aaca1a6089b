"""On an NVIDIA card: each pmpp_v2 problem's `tuned` beside the fastest library.

All take turns under the problem's own protocol, and all results are checked. The libraries get
their scratch memory beforehand. "Bytes" is a kernel that only reads and writes as much. Times
are medians of 1,000 samples, which outlast a slow spell of the host, or of fewer that add up to
0.2 s.
"""

import argparse
import ctypes
import runpy
import statistics
import sys
import tempfile
from pathlib import Path

from hipsmith import Workspace, resolve_submission
from hipsmith.run import sampling
from hipsmith.run.backends.selection import may_have_gpu
from hipsmith.starters import create_workspace, starter_files
from hipsmith.target import GIB, NVIDIA, TARGETS
from hipsmith.workspace import format_case

# Of the fastest library's time, on the last case. On every other the target is 1.
TARGET = {
    "sort": 0.60,
    "histogram": 0.70,
    "prefixsum": 0.78,
    "vectorsum": 0.95,
    "vectoradd": 1.00,
    "grayscale": 0.17,
}
READS_FOR_A_WRITE = {"sort": 1, "prefixsum": 1, "vectoradd": 2, "grayscale": 3}
BUDGET = sampling.Budget(samples=1000, summed_us=2e5, precision=0)


def build_rivals():
    from torch.utils.cpp_extension import load_inline

    source = (Path(__file__).parent / "rivals/cub.cu").read_text()
    options = {"no_implicit_headers": True, "is_python_module": False}
    return ctypes.CDLL(load_inline("cub_rivals", "", source, extra_cuda_cflags=["-O3"], **options))


def address(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


def with_cub(rivals, name, x, output):
    import torch

    function = getattr(rivals, name)
    function.restype = ctypes.c_size_t
    result = torch.empty_like(output, dtype=torch.int32 if name == "histogram" else output.dtype)
    operands = address(x), address(result), len(x)
    size = ctypes.c_size_t(function(None, ctypes.c_size_t(), *operands))
    scratch, answer = x.new_empty(size.value, dtype=torch.uint8), result.squeeze(0)

    def call():
        function(address(scratch), size, *operands)
        return answer

    return call


def libraries(rivals, name, data, reference):
    import torch

    *inputs, output = data
    if name == "vectoradd":
        return {"torch": lambda: torch.add(*inputs, out=output)}
    if name == "grayscale":
        weights = output.new_tensor(reference["WEIGHTS"])
        return {
            "torch": lambda: torch.sum(inputs[0] * weights, -1, out=output),
            "cuBLAS": lambda: torch.matmul(inputs[0], weights, out=output),
        }
    return {"CUB": with_cub(rivals, name, *data)}


def only_moving(rivals, name, data):
    import torch

    source = torch.cat([x.flatten() for x in data[:-1]])
    rest = address(data[-1]), ctypes.c_size_t(source.nbytes), READS_FOR_A_WRITE.get(name, 0)
    return lambda: rivals.move_bytes(address(source), *rest)


def measure(calls, evaluator):
    from hipsmith.run.backends.gpu.stopwatch import time_cold

    flush = int(evaluator.flush_gib * GIB)
    samplers = [lambda call=call: time_cold(call, flush, evaluator)[1] for call in calls.values()]
    sampling.take_turns(samplers, sampling.Budget(samples=3, summed_us=1e6))
    series = sampling.take_turns(samplers, BUDGET)
    return dict(zip(calls, map(statistics.median, series), strict=True))


def compare(rivals, name, workspace):
    sys.modules.pop("task", None)
    sys.path.insert(0, str(workspace.root))
    reference = runpy.run_path(str(workspace.root / "reference.py"))
    tuned = runpy.run_path(str(resolve_submission(workspace, "tuned")))["custom_kernel"]
    for case in workspace.benchmarks:
        data = reference["generate_input"](**case)
        others = libraries(rivals, name, data, reference)
        calls = {"tuned": lambda data=data: tuned(data), **others}
        for label, call in calls.items():
            data[-1].fill_(-1)
            passed, message = reference["check_implementation"](data, call())
            if not passed:
                sys.exit(f"{label} is wrong for {name}, {format_case(case)}: {message}")

        times = measure(calls | {"bytes": only_moving(rivals, name, data)}, workspace.evaluator)
        best = min(others, key=times.get)
        ratio = times["tuned"] / times[best]
        target = TARGET[name] if case is workspace.benchmarks[-1] else 1
        shape = format_case({key: value for key, value in case.items() if key != "seed"})
        print(
            f"{name:11}{shape:29}{times['tuned']:9.1f}{best:>8}{times[best]:9.1f}"
            f"{times['bytes']:9.1f}{ratio:8.3f}×{target:7.2f}×"
            + "  missed"
            * (round(ratio, 2) > target),
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=TARGET, help="one problem")
    names = parser.parse_args().only or TARGET
    if not may_have_gpu():
        print("skipped: this benchmark needs an NVIDIA card")
        return

    import torch

    card = torch.cuda.get_device_properties()
    gpus = [each for each in TARGETS if each.platform is NVIDIA]
    gpu = next((each for each in gpus if each.capability == (card.major, card.minor)), None)
    if gpu is None or torch.version.hip:
        print(f"skipped: this benchmark needs an NVIDIA card that hipsmith knows, not {card.name}")
        return

    rivals = build_rivals()
    print(f"{card.name}, µs, measured")
    print(f"{'':40}{'tuned':>9}{'fastest library':>17}{'bytes':>9}{'ratio':>9}{'target':>8}")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            create_workspace(Path(folder), starter_files(f"{name}_v2", gpu.name))
            compare(rivals, name, Workspace.find(Path(folder)))


if __name__ == "__main__":
    main()
