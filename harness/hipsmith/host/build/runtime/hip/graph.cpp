// Graphs. A node's work is captured from the usual call, made on a stream of its own.

#include "serve.h"

using namespace hipsmith;

namespace {

// Gives `method` the stream that holds the work of `submit`, and then the other arguments.
template <class Submit, class... Arguments>
hipError_t with_work(Submit submit, hipGraphNode_t* node, const char* method,
                     Arguments... arguments) {
  hipStream_t stream = nullptr;
  hipStreamCreate(&stream);
  hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed);
  const hipError_t submitted = submit(stream), taken = ask(node, method, stream, arguments...);
  return submitted == hipSuccess ? taken : submitted;
}

auto launching(const hipKernelNodeParams* p) {
  return [p](hipStream_t stream) {
    const dim3 grid = p->gridDim, block = p->blockDim;
    return hipModuleLaunchKernel((hipFunction_t)p->func, grid.x, grid.y, grid.z, block.x, block.y,
                                 block.z, p->sharedMemBytes, stream, p->kernelParams, p->extra);
  };
}

}  // namespace

extern "C" {

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) {
  return serve("streams.begin_capture", stream);
}
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return ask(graph, "graphs.end_capture", stream);
}
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return ask(status, "streams.is_captured", stream);
}

hipError_t hipGraphCreate(hipGraph_t* graph, uint) { return ask(graph, "graphs.create"); }
hipError_t hipGraphDestroy(hipGraph_t graph) { return serve("handles.remove", graph); }

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* count) {
  return ask(count, "graphs.list_nodes", graph, nodes, nodes ? *count : 0);
}

hipError_t hipGraphAddEmptyNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after,
                                size_t count) {
  return with_work([](hipStream_t) { return hipSuccess; }, node, "graphs.add_node", graph, after,
                   count);
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t count,
                                 const hipKernelNodeParams* launch) {
  return with_work(launching(launch), node, "graphs.add_node", graph, after, count);
}

hipError_t hipGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t count,
                                 const hipMemsetParams* p) {
  if (p->height > 1) return unsupported("a graph's fill of several rows");
  const auto fill = [p](hipStream_t stream) {
    return serve("fill", p->dst, p->value, p->elementSize, p->width, stream);
  };
  return with_work(fill, node, "graphs.add_node", graph, after, count);
}

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph,
                                   const hipGraphNode_t* after, size_t count, void* to,
                                   const void* from, size_t bytes, hipMemcpyKind kind) {
  const auto copy = [=](hipStream_t stream) {
    return hipMemcpyAsync(to, from, bytes, kind, stream);
  };
  return with_work(copy, node, "graphs.add_node", graph, after, count);
}

hipError_t hipGraphAddDependencies(hipGraph_t, const hipGraphNode_t* from, const hipGraphNode_t* to,
                                   size_t count) {
  return serve("graphs.add_dependencies", from, to, count);
}

hipError_t hipGraphKernelNodeSetParams(hipGraphNode_t node, const hipKernelNodeParams* launch) {
  return with_work(launching(launch), nullptr, "graphs.change_node", node);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* instance, hipGraph_t graph, ullong) {
  return ask(instance, "graphs.instantiate", graph);
}
hipError_t hipGraphInstantiate(hipGraphExec_t* instance, hipGraph_t graph, hipGraphNode_t*, char*,
                               size_t) {
  return hipGraphInstantiateWithFlags(instance, graph, 0);
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t instance, hipGraphNode_t node,
                                           const hipKernelNodeParams* launch) {
  return with_work(launching(launch), nullptr, "graphs.change_instance", instance, node);
}

hipError_t hipGraphUpload(hipGraphExec_t, hipStream_t) { return hipSuccess; }
hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
  return serve("graphs.launch", instance, stream);
}
hipError_t hipGraphExecDestroy(hipGraphExec_t instance) {
  return serve("handles.remove", instance);
}
}
