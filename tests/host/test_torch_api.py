"""What C++ may ask of torch and pybind11."""

from host.texts import ADD, RUN, errors, submission

SURFACE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#define CHECK TORCH_CHECK
using namespace torch::indexing;

void inspect(const torch::Tensor& a) {
  const at::cuda::OptionalCUDAGuard guard(device_of(a));
  CHECK(a.is_cuda() && a.device().is_cuda() && !a.cpu().is_cuda() && a.get_device() == 0);
  CHECK(a.dim() == 2 && a.size(-1) == 64 && a.stride(0) == 64 && a.numel() == 256);
  CHECK(a.sizes() == at::IntArrayRef({4, 64}) && a.sizes()[0] == 4 && a.t().strides()[0] == 1);
  CHECK(a.dtype() == torch::kFloat32 && a.scalar_type() == at::ScalarType::Float);
  CHECK(a.is_contiguous() && !a.t().is_contiguous() && a.t().contiguous().is_contiguous());
  CHECK(a.element_size() == 4 && a.nbytes() == 1024 && !torch::Tensor().defined());

  auto options = torch::TensorOptions().dtype(torch::kBFloat16).device(a.device());
  CHECK(torch::zeros({2, 3}, options).sum().item<float>() == 0);
  CHECK(torch::ones({5}, a.options().dtype(torch::kInt32)).sum().item<int>() == 5);
  CHECK(at::full({2}, 1.5, torch::dtype(torch::kHalf).device(torch::kCUDA, 0)).is_cuda());
  CHECK(!torch::empty({}, torch::kUInt8).is_cuda() && torch::empty(3, a.options()).dim() == 1);
  CHECK(a.new_zeros({7}).size(0) == 7 && torch::zeros_like(a, torch::kByte).element_size() == 1);
  CHECK(a.view({-1}).size(0) == 256 && a.view(torch::kUInt8).size(1) == 256);
  CHECK(a.to(torch::kBFloat16).data_ptr<at::BFloat16>() && a.to(options).element_size() == 2);
  CHECK(a.narrow(0, 1, 2).data_ptr<float>() == a.data_ptr<float>() + 64);
  CHECK(a.slice(1, 2, 10).size(1) == 8 && a[1].dim() == 1 && a.unsqueeze(0).dim() == 3);
  CHECK(a.index({Slice(None, 2), Ellipsis}).size(0) == 2 && a.sum({0}, true).size(0) == 1);
  CHECK(torch::cat({a, a}, 1).size(1) == 128);
  CHECK(a.reshape({2, 2, 64}).permute({2, 0, 1}).dim() == 3);
  CHECK((2 * a - a / 1.0 + -a).abs().max().item<double>() == 0);
  CHECK(torch::matmul(a, a.t()).size(1) == 4 && torch::arange(4, a.options())[3].item<int>() == 3);
  CHECK(torch::from_blob(a.data_ptr(), {64}, a.options()).equal(a[0]));

  CHECK(torch::tensor({1.5f, 2.f}).sum().item<float>() == 3.5 && torch::tensor({1, 2}).dim() == 1);
  auto table = torch::zeros({2, 2});
  table[1] = 3;
  table.index_put_({0, Slice()}, 1);
  table += 1;
  CHECK(table.data_ptr<float>()[0] == 2 && table.data_ptr<float>()[3] == 4);
  CHECK(AT_DISPATCH_FLOATING_TYPES_AND_HALF(a.scalar_type(), "size", [&] {
          return sizeof(scalar_t);
        }) == 4);
  hipStream_t queue = at::cuda::getCurrentCUDAStream();
  CHECK(!queue && at::cuda::getCurrentDeviceProperties()->multiProcessorCount == 256);
}

double scalars(int a, int64_t b, uint64_t c, float d, bool e) {
  return double(a + b + c % 10) + d + e;
}
void refuse(torch::Tensor a) { TORCH_CHECK(a.dim() == 3, "got ", a.dim(), " of ", a.sizes()); }
void mistype(torch::Tensor a) { a.data_ptr<int>(); }
"""

BINDINGS = """
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "toy";
  m.attr("tile") = 16;
  m.def("run", &run, "adds", py::arg("a"), py::arg("b"));
  m.def("inspect", &inspect).def("refuse", refuse).def("mistype", mistype);
  m.def("scalars", &scalars);
  m.def("scaled", [](int x, int by) { return py::make_tuple(x * by, "ok"); }, py::arg("x"),
        py::arg("by") = 3);
}
TORCH_LIBRARY(toy, m) { m.def("run(Tensor a, Tensor b) -> Tensor"); }
TORCH_LIBRARY_IMPL(toy, CUDA, m) { m.impl("run", &run); }
"""

RAISES = """
def raises(kind, words, function, *arguments):
    try:
        function(*arguments)
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind}")
"""


def test_tensors_scalars_and_bindings(judge):
    body = """
        module.inspect(a)
        assert (module.__doc__, module.tile) == ("toy", 16)
        assert module.scalars(-1, 2**40, 2**64 - 1, 0.5, True) == 2**40 + 5.5
        assert (module.scaled(2), module.scaled(by=5, x=2)) == ((6, "ok"), (10, "ok"))
        raises(RuntimeError, "got 2 of [4, 64]", module.refuse, a)
        raises(RuntimeError, "expected scalar type Int but found Float", module.mistype, a)
        raises(TypeError, "does not fit", module.scalars, 2**31, 0, 0, 0, 0)
        raises(TypeError, "float", module.scalars, 1.5, 0, 0, 0, 0)
        raises(TypeError, "no tensor", module.run, a, None)
        raises(TypeError, "takes 2", module.run, a)
        assert torch.equal(torch.ops.toy.run(a, b), a + b)
        return module.run(b=b, a=a)
    """
    judge.passes(submission(ADD + RUN + SURFACE, body, bind=BINDINGS, after=RAISES))


def test_the_standard_library_needs_no_include_and_its_exceptions_reach_python(judge):
    hip = """
        static std::unordered_map<std::string, torch::Tensor> kept;

        std::tuple<std::vector<torch::Tensor>, std::string> run(std::vector<torch::Tensor> given,
                                                                c10::optional<int> rows) {
          if (rows) throw std::runtime_error("rows: " + std::to_string(*rows));
          std::vector<int64_t> shape = given[0].sizes().vec();
          if (!kept.count("sum")) kept["sum"] = torch::empty(shape, given[0].options());
          kept["sum"].copy_(given[0] + given[1]);
          return {{kept["sum"]}, std::to_string(std::max<int64_t>(shape[0], std::ceil(1.5)))};
        }
    """
    body = """
        raises(RuntimeError, "rows: 7", module.run, data, 7)
        (c,), rows = module.run(data, None)
        assert rows == "4"
        return c
    """
    judge.passes(submission(hip, body, after=RAISES))


def test_a_failed_check_is_reported_at_the_call(judge):
    record = judge(submission(ADD + RUN.replace("auto c", 'TORCH_CHECK(false, "no"); auto c')))
    assert errors(record) == [("exception", judge.line_of("module.run"))]
    assert record.findings[0].message == "RuntimeError: no"


def test_static_variables_are_new_for_each_submission(judge):
    hip = "static int calls = 0; int run() { return ++calls; }"
    text = submission(hip, "return a + b", after="assert module.run() == 1")
    judge.passes(text)
    judge.passes(text)
