"""Guard bands, compute-sanitizer and the profile, on a pretend card.

data/ holds what compute-sanitizer printed on an H100 for the kernels in FAULTY.
"""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hipsmith import Options, Session, Workspace
from hipsmith.run.backends.gpu import profiler, sanitizer
from hipsmith.run.backends.gpu.build import build_folder
from hipsmith.run.backends.gpu.tools import Calls
from run.toy import RIGHT, line_of, make_workspace, write

DATA = Path(__file__).parent / "data"
ONE_CASE = [{"rows": 2, "columns": 8, "seed": 2}]
WRITES = """
    import ctypes, torch
    kept = torch.zeros(5)

    def custom_kernel(data):
        made = torch.empty_like(data[0])
        ctypes.memset({where}, 0, 4)
        return torch.add(*data, out=made)
    """
LEGAL = """
    import torch

    def custom_kernel(data):
        grown = torch.ones(1).resize_(data[0].shape).zero_()
        with torch.inference_mode():
            total = torch.add(*data, out=torch.empty(1))
        leaf = torch.ones(3, requires_grad=True)
        (leaf * leaf).sum().backward()
        assert leaf.grad.tolist() == [2, 2, 2] and data[0].storage_offset() == 0
        return (total + grown).t().contiguous().t()
    """
CUDA = """
#include <cuda_runtime.h>
__device__ __forceinline__ void put(float* p, float v) { *p = v; }
template <int N> __global__ void race(float* o) { __shared__ float s[256];
  s[threadIdx.x] = threadIdx.x;
  put(o + threadIdx.x, s[255 - threadIdx.x]); }
__global__ void reads(float* o, int n) {
  put(o + threadIdx.x, o[threadIdx.x + n]); }
"""
FAULTY = f"import torch\n\nSOURCE = '''{CUDA}'''\n"


def tool(folder, monkeypatch, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_overruns_and_unwritten_memory_fail_and_unusual_torch_does_not(tmp_path, card, monkeypatch):
    card("nvidia")
    tool(tmp_path, monkeypatch, "compute-sanitizer", "echo '========= Error: Device not supported'")
    folder = make_workspace(tmp_path)
    with Session(Workspace.find(folder), Options(backend="gpu")) as session:
        for where, words, made_by in [
            (
                "made.data_ptr() + 64 + 504",
                "508 bytes beyond the end of a [2, 8] float32",
                "made =",
            ),
            ("kept.data_ptr() - 8", "8 bytes beyond the start of a [5] float32", "kept ="),
            ("data[1].data_ptr() + 64", "4 bytes beyond the end of input b", None),
        ]:
            path = write(folder, WRITES.format(where=where))
            record = session.evaluate(path, ONE_CASE)
            finding = record.findings[0]
            assert (record.exit_code, finding.kind) == (1, "out-of-bounds")
            assert words in finding.message
            assert finding.line == (made_by and line_of(path, made_by))

        copies = WRITES.replace("memset({where}, 0", "memmove(made.data_ptr() + 64, {where}")
        path = write(folder, copies.format(where="data[0].data_ptr() + 64"))  # band to band
        assert "4 bytes beyond the end" in session.evaluate(path, ONE_CASE).findings[0].message

        sums = RIGHT.replace("data[0] +", "data[0].new_empty(2, 8) * 0 + data[0] +")
        assert session.evaluate(write(folder, sums), ONE_CASE).exit_code == 1
        record = session.evaluate(write(folder, LEGAL), ONE_CASE)
        assert record.passed
        assert [each.message for each in record.findings] == [
            "compute-sanitizer did not finish: Error: Device not supported"
        ]


def test_the_sanitizer_s_reports_name_the_user_s_lines(tmp_path, monkeypatch):
    monkeypatch.setenv("HIPSMITH_CACHE", str(tmp_path / "cache"))
    path = write(make_workspace(tmp_path), FAULTY, "bad.py")
    (build_folder(path) / "bad").mkdir()
    (build_folder(path) / "bad" / "cuda.cu").write_text(CUDA)
    calls = Calls(Workspace.find(tmp_path), path, [], {})

    def first(name):
        finding = next(sanitizer.read((DATA / f"{name}.txt").read_text(), calls))
        assert finding.file == str(path)
        return finding.kind, finding.severity, finding.line, finding.message

    assert first("memcheck")[:3] == ("out-of-bounds", "error", 18)  # Triton names the file itself
    assert "write of size 4 bytes. Access is out of bounds" in first("memcheck")[3]
    assert first("memcheck_read")[:3] == ("out-of-bounds", "warning", line_of(path, "+ n]"))
    assert first("racecheck")[:3] == ("race", "error", line_of(path, "] = threadIdx"))
    assert first("racecheck")[3].endswith(f"the read at line {line_of(path, '255 -')}")


def test_a_profile_has_the_call_s_kernels_and_not_the_flush(tmp_path, monkeypatch):
    def launch(name, at, duration, registers):
        facts = {"registers per thread": registers, "shared memory": 0, "correlation": at}
        facts |= {"grid": [5000, 1, 1], "block": [256, 1, 1]}
        yield {"cat": "cuda_runtime", "ts": at, "args": {"correlation": at}}
        yield {"cat": "kernel", "name": name, "ts": at + 50, "dur": duration, "args": facts}

    events = []
    for at in range(0, 100 * profiler.CALLS, 100):
        events += [{"cat": "user_annotation", "name": "hipsmith call", "ts": at + 10, "dur": 10}]
        events += [*launch("flush", at, 900, 32), *launch("void pass<4>(int*)", at + 11, 3, 100)]
        events += [*launch("last", at + 12, 1, 16), *launch("void pass<4>(int*)", at + 13, 5, 100)]
    h100 = SimpleNamespace(
        warp_size=32,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        shared_memory_per_multiprocessor=233472,
        multi_processor_count=132,
    )
    launches = profiler.launches_in(events)
    kernels = profiler.kernel_times(launches, h100)
    passes, last = kernels.values()
    assert (passes.name, passes.launches, passes.time_us) == ("pass<4>", 2, 8)
    assert (passes.occupancy, passes.limited_by, last.occupancy) == (0.25, "registers", 1)

    rows = [["ID", *profiler._METRICS], [""] * 7]
    rows += [[str(n), "1,000", str(n), "7", "50", str(10 * n), "1"] for n in range(3)]
    (tmp_path / "ncu.csv").write_text("".join('"{}"\n'.format('","'.join(row)) for row in rows))
    tool(tmp_path, monkeypatch, "ncu", f"cat '{tmp_path}/ncu.csv'")
    calls = Calls(Workspace.find(make_workspace(tmp_path)), tmp_path, [], dict(os.environ))
    assert profiler.add_counters(kernels, launches, calls) is None
    assert (passes.counters.memory_bytes, passes.counters.bank_conflicts) == (2002, 14)
    assert passes.counters.l2_hit_rate == pytest.approx(0.1)
    tool(tmp_path, monkeypatch, "ncu", "echo '==ERROR== ERR_NVGPUCTRPERM'")
    assert profiler.add_counters(kernels, launches, calls) == "ncu says: ERR_NVGPUCTRPERM"
