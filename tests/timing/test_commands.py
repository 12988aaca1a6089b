"""`profile` and `calibrate`, and the estimates that `bench` and `diff` show, on a small task."""

import json
import random
import re
from collections import defaultdict

import pytest
from hipsmith.calibrate.fit import Fit, Sample
from hipsmith.calibrate.validation import Order, Prediction, error_share, validate
from hipsmith.errors import UsageError
from hipsmith.results import CaseResult, Record, Source, Store
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.timing import Model, load_model
from hipsmith.timing.calibration import calibration_path
from workspaces import SAVED_FORMS, invoke, line_of, new_workspace

SUBMISSION = """\
import ctypes

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r'''
#include <hip/hip_runtime.h>
__global__ void add(const float* x, const float* y, float* out, int size, int stride) {
  const int thread = blockIdx.x * 256 + threadIdx.x;
  const int at = thread * stride % size + thread * stride / size;
  out[at] = x[at] + y[at];  // [bold]the sum
}
extern "C" void run(const float* x, const float* y, float* out, int size) {
  for (int i = 0; i < LAUNCHES; ++i) add<<<size / 256, 256>>>(x, y, out, size, STRIDE);
  WAIT;
}
'''
library = ctypes.CDLL(
    load_inline("add", "", SOURCE, no_implicit_headers=True, is_python_module=False)
)
library.run.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_int]


def custom_kernel(data):
    x, y = data
    out = torch.empty_like(x)
    library.run(x.data_ptr(), y.data_ptr(), out.data_ptr(), x.numel())
    return out
"""


@pytest.fixture
def workspace(tmp_path):
    return new_workspace(tmp_path / "a café", "minimal")


def submission(workspace, name, *, stride=1, launches=1, wait=False):
    text = SUBMISSION.replace("STRIDE", str(stride)).replace("LAUNCHES", str(launches))
    path = workspace.root / f"{name}.py"
    path.write_text(text.replace("WAIT", "(void)hipDeviceSynchronize()" * wait))
    return path


def answer(workspace, *arguments, exit_code=0):
    result = invoke(workspace, *arguments, "--json")
    assert result.exit_code == exit_code, result.output
    return json.loads(result.stdout)


def test_the_report_names_what_to_change_and_where(workspace):
    path = submission(workspace, "slow", stride=32, launches=2, wait=True)
    result = invoke(workspace, "profile", path, "--case", "size=65536", "--asm")
    assert result.exit_code == 0, result.output

    place = f"slow.py:{line_of(path, 'the sum')}"
    for words in (
        *("registers", "LDS", "spills", "occupancy", "bank conflicts", "roofline", "stalls"),
        "524,288, 1.0× the minimum of 524,288",
        f"{place}: uncoalesced global accesses touch 32.0 times the cache lines",
        "out[at] = x[at] + y[at];  // [bold]the sum",
        *("[launches]", "[synchronize]", "µs estimated"),
    ):
        assert words in result.stdout
    load = next(line for line in result.stdout.splitlines() if "global_load_dword" in line)
    assert load.split()[0] == "1,024" and "uncoalesced ×32.0" in load
    assert Store(workspace.results_dir).history().entries == []


def test_json_and_the_timeline(workspace, tmp_path):
    trace, html = tmp_path / "waves.json", tmp_path / "profile.html"
    outputs = "--trace", trace, "--html", html
    cases = ("--case", "size=4096", "--case", "size=300", "--case", "size=1024")
    path = submission(workspace, "plain")  # wrong unless the size is a multiple of 256
    document = answer(workspace, "profile", path, *cases, *outputs, exit_code=1)
    assert document["timing"] == "estimated"
    assert [bool(case["profile"]) for case in document["cases"]] == [True, True, True]
    (kernel,) = document["cases"][0]["profile"]["kernels"]
    assert (kernel["name"], kernel["waves"], kernel["bytes"]["read"]) == ("add", 64, 32768)
    assert 4.36 + kernel["added_us"] == pytest.approx(document["cases"][0]["mean_us"], abs=1e-3)
    assert "assembly" not in kernel and "spans" not in kernel

    page = html.read_text()
    assert page.count('<svg class="waves"') == 3 and "global_load_dword" in page
    assert "threadIdx.x" in page and "<script" not in page
    links = set(re.findall(r'href="(.*?)"', page))
    assert links and all(f'id="{link.removeprefix("#")}"' in page for link in links)

    slices = [each for each in json.loads(trace.read_text())["traceEvents"] if each["ph"] == "X"]
    assert sum(each["name"].startswith("workgroup") for each in slices) == 64 + 4 + 16
    assert any(each["name"] == "waiting for loads" for each in slices)
    # Perfetto drops slices of one track that overlap without nesting.
    open_until = defaultdict(list)
    for each in slices:
        start, end = round(each["ts"] * 1000), round((each["ts"] + each["dur"]) * 1000)
        ends = open_until[each["tid"]] = [at for at in open_until[each["tid"]] if at > start]
        assert not ends or end <= ends[-1]
        ends.append(end)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--backend", "gpu", "--trace", "a.json"), "emulator"),
        (("--trace", "mine.py"), "overwrite"),
    ],
)
def test_bad_flags(workspace, flags, words):
    assert (
        words in answer(workspace, "profile", "baseline", *flags, exit_code=2)["error"]["message"]
    )


def keep_real(workspace, path, times, **fields):
    cases = [CaseResult({"size": size, "seed": 1}, True, mean_us=us) for size, us in times.items()]
    fields = {"timing": "leaderboard", "device": "MI355X"} | fields
    record = Record(Source(path.stem if path else "lost"), cases=cases, **fields)
    Store(workspace.results_dir).save(record, path and path.read_bytes())


def test_calibrate_moves_estimates_to_the_real_times(workspace):
    """The made-up machine has a floor 1 µs higher, and a dearer second launch."""
    once, twice = submission(workspace, "once"), submission(workspace, "twice", launches=2)
    keep_real(workspace, once, {1024: 50.0})  # replaced by the newer time below
    keep_real(workspace, once, {1024: 7.0, 65536: 7.1})
    keep_real(
        workspace, twice, {1024: 10.6, 65536: 10.7}, timing="measured", device="AMD Instinct MI355X"
    )
    keep_real(workspace, once, {1024: 3.0}, timing="measured", device="NVIDIA H200")
    keep_real(workspace, None, {1024: 9.0})
    twice.unlink()  # the history has its own copy

    fit = answer(workspace, "calibrate")
    assert sorted(each["real_us"] for each in fit["times"]) == [7.0, 7.1, 10.6, 10.7]
    assert fit["mean_error"]["fitted"] < 0.02 < fit["mean_error"]["left_out"]
    assert fit["mean_error"]["shipped"] > 0.15
    assert fit["constants"]["further_launch_us"]["fitted"] > Model().values["further_launch_us"]
    assert len(fit["skipped"]) == 2

    record = answer(workspace, "bench", once, "--case", "size=1024", "--backend", "emu")
    assert record["cases"][0]["mean_us"] == pytest.approx(7.0, rel=0.02)
    assert record["versions"]["timing model"] == fit["model"] != Model().version

    assert answer(workspace, "calibrate", "--reset")["model"] == Model().version
    assert load_model(workspace.root).changes == {}


def test_calibrate_predicts_each_author_from_the_others(workspace):
    """Two authors share a machine that the model describes, and a third reports twice the time."""
    files = [submission(workspace, f"file{n}", launches=n) for n in (1, 2, 3, 4)]
    with Session(workspace, Options(backend="emu", sanitize=False, same_tensors=True)) as session:
        records = session.bench(files, [{"size": 1024, "seed": 1}])
    for path, record, author, factor in zip(files, records, "abbc", (1, 1, 1, 2), strict=True):
        keep_real(workspace, path, {1024: record.score_us * factor}, author=author)

    report = answer(workspace, "calibrate", "--dry-run")["validation"]
    assert (report["left_out"], report["all"]["times"]) == ("author", 4)
    assert report["by_author"]["c"]["bias"] == pytest.approx(-0.5, abs=0.001)
    assert report["pairs"]["pairs"] == 6
    assert report["pairs_of_one_author"] == {"pairs": 1, "right": 1}
    assert not calibration_path(workspace.root).exists()


def test_an_authors_times_have_no_say_in_their_own_prediction(workspace, tmp_path):
    other = new_workspace(tmp_path / "other", "minimal")
    once, twice = submission(workspace, "once"), submission(workspace, "twice", launches=2)
    keep_real(other, once, {65536: 7.0}, author="a")
    predictions = set()
    for real_us in (8.0, 30.0):
        keep_real(workspace, twice, {65536: real_us}, author="b")
        times = answer(workspace, "calibrate", "--dry-run", "--from-priors", "--also", other.root)[
            "times"
        ]
        assert {each["author"] for each in times} == {"a", "b"}
        predictions |= {each["left_out_estimate_us"] for each in times if each["author"] == "b"}
    assert len(predictions) == 1


def test_a_pair_of_files_counts_once_and_only_if_it_is_apart():
    times = {"a": (10, 11), "b": (10.3, 12), "c": (20, 11.5)}  # real, estimated
    predictions = [
        Prediction(name, name, case, *pair) for name, pair in times.items() for case in "xyz"
    ]
    report = validate(predictions, Model().values)
    assert (report.pairs, report.pairs_called) == (Order(2, 1), Order(0, 0))
    assert report.all.worst == pytest.approx(11.5 / 20 - 1)


def test_the_fitted_range_holds_nine_times_in_ten():
    chance = random.Random(0)
    estimates = [chance.uniform(6, 60) for _ in range(200)]
    predictions = [Prediction("", "", str(t), t * chance.gauss(1, 0.05), t) for t in estimates]
    model = Model({"error_share": error_share(predictions, Model().values)})
    assert validate(predictions, model.values).in_range == pytest.approx(0.91, abs=0.025)


def test_calibrate_needs_real_times(workspace):
    keep_real(workspace, None, {1024: 9.0})
    message = answer(workspace, "calibrate", exit_code=2)["error"]["message"]
    assert "no usable time from an MI355X" in message and "--submission" in message
    assert not calibration_path(workspace.root).exists()


def test_one_wild_time_hardly_moves_a_fit():
    def sample(real_us, trips):
        trip = Model().values["hbm_ns"] / 1000
        estimate = 5.8 + trip * trips
        scenarios = dict.fromkeys(Model().scenarios(), estimate)
        scenarios["hbm_ns halved"] -= trip / 2 * trips
        scenarios["hbm_ns doubled"] += trip * trips
        return Sample(real_us, estimate, scenarios)

    samples = [sample(5.8 + 0.5 * trips, trips) for trips in range(1, 30, 2)]
    assert Fit(Model(), samples).model().values["hbm_ns"] == pytest.approx(500, rel=0.02)
    spoiled = Fit(Model(), [*samples, sample(100, 10)]).model()
    assert spoiled.values["hbm_ns"] == pytest.approx(500, rel=0.05)


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_calibration_may_be_saved_by_any_editor(tmp_path, form):
    path = calibration_path(tmp_path)
    path.parent.mkdir()
    path.write_bytes(SAVED_FORMS[form]('{"version": 1,\n"constants": {"hbm_ns": 400}}\n'))
    assert load_model(tmp_path).values["hbm_ns"] == 400


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "damaged"),
        pytest.param('{"a": ' + "[" * 100_000, "damaged", id="deep"),
        ("[]", "Expected `object`"),
        ('{"version": 2, "constants": {}}', "value 2.*version"),
        ('{"version": 1, "constants": {"luck": 1}}', "no constant 'luck'"),
        ('{"version": 1, "constants": {"hbm_ns": true}}', "Expected `float`"),
        ('{"version": 1, "constants": {"hbm_tb_s": 0}}', "hbm_tb_s must be a number"),
    ],
)
def test_a_broken_calibration_is_named(tmp_path, text, words):
    path = calibration_path(tmp_path)
    path.parent.mkdir()
    path.write_text(text)
    with pytest.raises(UsageError, match=f"calibration.json.*{words}.*--reset"):
        load_model(tmp_path)
