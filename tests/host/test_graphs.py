"""Graphs replay what was captured from one stream, and nothing else."""

import pytest
from host.texts import ADD, errors, submission

INTO = """
void into(torch::Tensor a, torch::Tensor b, torch::Tensor c, bool current) {
  hipStream_t stream = current ? at::cuda::getCurrentCUDAStream().stream() : nullptr;
  add<<<4, 64, 0, stream>>>(a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>());
}
"""
BIND = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("into", &into); }'
STATIC = """
x, y = (torch.empty(4, 64, device="cuda") for _ in range(2))
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    assert torch.cuda.is_current_stream_capturing()
    halved = x / 2
    total = torch.empty_like(x)
    module.into(halved, y, total, True)
    total += halved
    out = total.clone()
    del halved, total
"""
REPLAY = "x.copy_(a), y.copy_(b)\ngraph.replay()\nreturn out.clone()"


def captured(after=STATIC, body=REPLAY):
    return submission(ADD + INTO, body, bind=BIND, after=after)


def test_torch_s_graph_replays_kernels_and_operations_in_order(judge):
    record = judge.passes(captured())
    assert record.findings == [] and record.cases[0].kernels == ["add"]


def test_a_replay_carries_unwritten_memory_along(judge):
    record = judge(captured(body=REPLAY.replace("x.copy_(a), ", "")))
    assert "uninitialized" in [kind for kind, _ in errors(record)]


def test_a_capture_does_none_of_the_work(judge):
    body = "x.copy_(a), y.copy_(b)" + STATIC[STATIC.index("\ngraph =") :] + "return out"
    assert errors(judge(captured(body=body)))[0][0] == "uninitialized"


@pytest.mark.parametrize("check", ["", "\nassert not out.isnan().any()"], ids=["wrong", "raises"])
def test_a_launch_on_another_stream_is_left_out(judge, check):
    record = judge(captured(STATIC.replace("True", "False") + check))
    assert record.exit_code == 1
    assert ("graph", judge.line_of("<<<")) in [(each.kind, each.line) for each in record.findings]


@pytest.mark.parametrize(
    "waiting", ["torch.cuda.synchronize()", "x.sum().item()", "x[x > 0]", "x.equal(x)"]
)
def test_the_host_cannot_wait_during_a_capture(judge, waiting):
    record = judge(captured(STATIC.replace("total += halved", waiting)))
    assert record.exit_code == 1 and "being captured" in record.findings[0].message


def test_a_library_may_upload_a_table_during_a_capture_but_the_file_may_not(judge):
    upload = "torch.tensor([0.0, 0.0], device='cuda')[1]"
    in_library = f"eval(compile({upload!r}, 'library.py', 'eval'))"
    judge.passes(captured(STATIC.replace("x / 2", f"x / 2 + {in_library}")))
    assert judge(captured(STATIC.replace("x / 2", f"x / 2 + {upload}"))).exit_code == 1


@pytest.mark.parametrize("edge", ["torch.cuda.current_stream().wait_stream(side)", "pass"])
def test_a_captured_branch_must_be_joined_before_its_result_is_read(judge, edge):
    branch = f"""(side := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        halved = x / 2
    {edge}"""
    record = judge(captured(STATIC.replace("halved = x / 2", branch)))
    assert ("race" in dict(errors(record)), record.passed) == (edge == "pass", edge != "pass")


def test_graph_nodes_need_an_edge_only_if_their_order_matters(judge):
    run = """
    __global__ void count(const float*, const float*, float* c) { c[1] = atomicAdd(c, 1); }
    void run(torch::Tensor a, torch::Tensor b, torch::Tensor c, torch::Tensor d, int form) {
      void *x = a.data_ptr(), *y = b.data_ptr(), *z = c.data_ptr(), *w = d.data_ptr();
      void *writes[] = {&x, &y, &z}, *reads[] = {&z, &y, &w}, *apart[] = {&x, &y, &w};
      void** forms[][2] = {{writes, reads}, {reads, writes}, {writes, apart}, {apart, apart},
                           {apart, apart}};
      hipGraph_t graph;
      hipGraphExec_t instance;
      hipGraphNode_t node;
      hipGraphCreate(&graph, 0);
      int counts = form == 3 ? 2 : form == 4;  // the nodes that use atomics
      for (void** arguments : forms[form]) {
        hipKernelNodeParams launch = {dim3(64), nullptr, (void*)add, dim3(4), arguments, 0};
        if (counts-- > 0) launch = {dim3(1), nullptr, (void*)count, dim3(1), arguments, 0};
        hipGraphAddKernelNode(&node, graph, nullptr, 0, &launch);
      }
      hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0);
      hipGraphLaunch(instance, 0);
    }
    """
    body = "module.run(a, b, torch.zeros_like(a), torch.zeros_like(a), {})\nreturn a + b"
    found = [errors(judge(submission(ADD + run, body.format(form)))) for form in range(5)]
    race = [("race", judge.line_of("module.run"))]
    assert found == [race, race, [], [], race]


def test_hip_s_graphs_are_captured_built_and_changed(judge):
    run = """
    torch::Tensor run(torch::Tensor a, torch::Tensor b) {
      auto c = torch::zeros_like(a), zero = torch::zeros_like(a), half = torch::empty_like(a);
      float *x = a.data_ptr<float>(), *y = b.data_ptr<float>(), *z = c.data_ptr<float>();
      float *none = zero.data_ptr<float>(), *between = half.data_ptr<float>();
      hipStream_t first, second;
      hipEvent_t event;
      hipGraph_t graph;
      hipGraphExec_t instance;
      hipStreamCreate(&first), hipStreamCreate(&second), hipEventCreate(&event);
      TORCH_CHECK(hipStreamBeginCapture(0, hipStreamCaptureModeGlobal) != hipSuccess);
      hipStreamBeginCapture(first, hipStreamCaptureModeGlobal);
      hipEventRecord(event, first), hipStreamWaitEvent(second, event);
      hipMemcpyAsync(between, x, 1024, hipMemcpyDeviceToDevice, second);
      hipEventRecord(event, second), hipStreamWaitEvent(first, event);
      hipStreamEndCapture(first, &graph);

      hipGraphNode_t copy, sum;
      size_t count = 1;
      hipGraphGetNodes(graph, &copy, &count);
      void* arguments[] = {&between, &none, &z};
      hipKernelNodeParams launch = {dim3(64), nullptr, (void*)add, dim3(4), arguments, 0};
      hipGraphAddKernelNode(&sum, graph, &copy, count, &launch);
      hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0);
      arguments[1] = &y;
      hipGraphExecKernelNodeSetParams(instance, sum, &launch);
      TORCH_CHECK(count == 1 && c.abs().sum().item<float>() == 0);
      hipGraphLaunch(instance, first);
      return c;
    }
    """
    assert judge.passes(submission(ADD + run)).findings == []
