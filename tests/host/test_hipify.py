"""An extension's source is translated as the server's torch translates it."""

import pytest
from hipsmith.errors import SubmissionError
from hipsmith.host.build.hipify import hipify
from host.texts import ADD, RUN, errors, submission


@pytest.mark.parametrize(
    ("text", "translated"),
    [
        ("#include <cuda_runtime.h>", "#include <hip/hip_runtime.h>"),
        ("cudaMemcpy(__nv_bfloat16)", "hipMemcpy(__hip_bfloat16)"),
        ("x = std::min(a, std::min<int>(b, c));", "x = ::min(a, std::min<int>(b, c));"),
        ("{ k<T><<<g, b>>>(x); }", "{hipLaunchKernelGGL(( k<T>), dim3(g), dim3(b), 0, 0, x); }"),
        ("cudaAdd nv_bfloat16 __nv_fp8_e4m3 <cuda_fp8.h> // a<<<b, c>>>(d)\r\n", None),
        ("HIP_CHECK(cudaDeviceSetLimit) <hip/device_functions.h> \u00e9", None),
    ],
)
def test_names_and_launches(text, translated):
    assert hipify(text, "a.cu") == (translated or text)


def test_a_launch_that_it_cannot_read_is_the_file_s_failure():
    with pytest.raises(SubmissionError, match="hipify"):
        hipify("{ k<<<one>>>(x); }", "a.cu")


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        ("add<<<dim3{4, 1}, 64>>>", "hipify rewrites"),
        ("add<<<std::min<int, int>(4, 5), 64>>>", "hipify rewrites"),
        ("decltype(&add) table[] = {add}; table[0]<<<4, 64>>>", "hipify rewrites"),
        ("constexpr int rows = std::max(4, 1); add<<<rows, 64>>>", "::max of std::max"),
        ("__nv_fp8_e4m3 code; add<<<4, 64>>>", "does not translate"),
    ],
)
def test_what_it_garbles_or_leaves_fails_at_its_line(judge, launch, words):
    record = judge(submission(ADD + RUN.replace("add<<<a.size(0), a.size(1)>>>", launch)))
    assert errors(record) == [("compile", judge.line_of("<<<"))]
    assert words in record.findings[0].message


def test_a_file_s_own_headers_are_translated_and_its_own_names_are_kept(judge):
    header = "#include <cuda_runtime.h>\\ninline void cudaWait() { cudaDeviceSynchronize(); }"
    hip = '#include "wait.cuh"' + ADD + RUN.replace("return c", "cudaWait(); return c")
    text = submission(hip, options="extra_include_paths=['.']")
    judge.passes(f"open('wait.cuh', 'w').write('{header}')\n{text}")
