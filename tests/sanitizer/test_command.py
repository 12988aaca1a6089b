"""The sanitizer as a user meets it: through `eval`, at the lines of their own Python file."""

import json

import pytest
from support import hipsmith

SUBMISSION = '''\
import torch
from torch.utils.cpp_extension import load_inline

import reference

SOURCE = r"""
#include <hip/hip_runtime.h>

__device__ float mirrored(float* tile) {
  return tile[127 - threadIdx.x];  // race
}

__global__ void faulty(float* sink, float* fresh) {
  __shared__ float tile[128];
  tile[threadIdx.x] = threadIdx.x;
  float value = mirrored(tile), late;
  sink[threadIdx.x] = value;
  sink[128 + threadIdx.x] = fresh[threadIdx.x];  // uninitialized
  asm volatile("global_load_dword %0, %1, off" : "=v"(late) : "v"(sink));
  asm volatile("v_add_f32 %0, %0, %0\\ns_waitcnt vmcnt(0)" : "+v"(late));  // missing-wait
}

void run(torch::Tensor sink, torch::Tensor fresh) {
  faulty<<<1, 128>>>(sink.data_ptr<float>(), fresh.data_ptr<float>());
}
"""
module = load_inline("faulty", "void run(torch::Tensor, torch::Tensor);", SOURCE, functions=["run"])


def custom_kernel(data):
    module.run(torch.zeros(256, device="cuda"), torch.empty(128, device="cuda"))
    return reference.ref_kernel(data)
'''


@pytest.fixture
def evaluate(tmp_path):
    path = tmp_path / "faulty.py"
    path.write_text(SUBMISSION)

    def run(*flags):
        done = hipsmith("eval", path, "--backend=emu", "--case=m=1,n=64,k=64", "--json", *flags)
        return done.returncode, json.loads(done.stdout)["findings"]

    return run


def test_right_output_does_not_hide_the_faults(evaluate):
    status, findings = evaluate("--schedule-seed", 3)
    lines = SUBMISSION.splitlines()
    marked = {(f["kind"], lines[f["line"] - 1].rpartition("// ")[2]) for f in findings}
    assert status == 1
    assert marked >= {(kind, kind) for kind in ("race", "uninitialized", "missing-wait")}
    for finding in findings:
        assert finding["file"].endswith("faulty.py")
        assert (finding["kernel"], finding["workgroup"]) == ("faulty", [0, 0, 0])
        assert finding["instruction"] and finding["advice"]
        assert finding["wave"] in (0, 1) and 0 <= finding["lane"] < 64


def test_strict_turns_a_warning_into_a_failure(tmp_path):
    head, _, rest = SUBMISSION.partition("  __shared__")
    over_read = '  asm volatile("" :: "v"(sink[200 + threadIdx.x]));'
    (path := tmp_path / "near.py").write_text(head + over_read + rest[rest.index("\n}\n") :])
    for flags, status, severity in (((), 0, "warning"), (("--strict",), 1, "error")):
        done = hipsmith("eval", path, "--backend=emu", "--case=1x64x64", "--json", *flags)
        record = json.loads(done.stdout)
        found = [(each["kind"], each["severity"]) for each in record["findings"]]
        assert (done.returncode, found) == (status, [("out-of-bounds", severity)])
        assert record["cases"][0]["passed"] == (not status)


def test_it_can_be_turned_off(evaluate):
    assert evaluate("--no-sanitize") == (0, [])
