// The walk from an element of the output back to the inputs, and what `trace.py` calls.
#include <pthread.h>

#include "dataflow.hpp"
#include "export.hpp"
#include "recorder.hpp"

namespace hipsmith {
namespace {

constexpr size_t kStackBytes = 256 << 20;  // a sum of many terms is as deep as it is long
constexpr size_t kMostPairs = 2048;

// `trace.py` mirrors these four layouts.

// An input byte, and the term of the element's sum that it belongs to.
struct Term {
  u64 address;
  i64 number;
};

// The first and last term that reach some bits. The addresses are 0 if none does.
struct Terms {
  Term first = {0, INT64_MAX}, last = {0, -1};

  void add(const Terms& more) {
    if (more.first.number < first.number) first = more.first;
    if (more.last.number > last.number) last = more.last;
  }
};

// The one input byte that some bits come from. The address is 0 if there is none, and -1 if
// several.
struct Source {
  i64 address = 0;
  u64 mask = 0;
};

struct Summary {
  const u64* inputs;
  const Terms* factors;  // four for each product
  const Source* signs;   // two for each pair of values that were multiplied
  u64 input_count, product_count, pair_count;
  u32 kinds;  // of origin that were reached, a bit each
  bool gave_up;
};

struct Trace {
  Recorder recorder;
  Dataflow flow{recorder.history};
  std::map<u64, i64> terms;
  Memo<Terms> visited;
  Memo<Source> sole_sources;

  std::vector<u64> inputs;  // with repeats
  std::vector<Terms> factors;
  std::vector<Source> signs;
  u32 kinds = 0;

  Terms walk(Bits bits) {
    const Origin origin = bits.origin;
    kinds |= 1 << origin.kind;
    if (origin.kind == Origin::kInput) {
      inputs.push_back(origin.place);
      const auto found = terms.find(origin.place);
      if (found != terms.end())
        return {{found->first, found->second}, {found->first, found->second}};
    }
    if (!origin.is_computed()) return {};
    bits = flow.widened(bits);
    if (const Terms* known = visited.find(bits)) return *known;
    if (!flow.descend()) return {};

    std::vector<Bits> sources;
    std::vector<Product> products;
    flow.parents(bits, sources, products);
    Terms all = walk(sources);
    for (const Product& product : products) {
      Terms each[4];
      for (int factor = 0; factor < 4; ++factor)
        all.add(each[factor] = walk(product.factors[factor]));
      factors.insert(factors.end(), each, each + 4);
      // A quantised value depends on its whole block through the scale, but its sign does not.
      for (int element = 0; element < product.length && signs.size() < 2 * kMostPairs; ++element) {
        for (int side : {0, 1}) signs.push_back(sole_source(product.sign(side, element)));
      }
    }
    flow.ascend();
    return visited.keep(bits, all);
  }

  Terms walk(const std::vector<Bits>& sources) {
    Terms all;
    for (Bits source : sources) all.add(walk(source));
    return all;
  }

  Source sole_source(Bits bits) {
    if (bits.origin.kind == Origin::kInput) return {i64(bits.origin.place), bits.mask};
    if (bits.origin.kind == Origin::kConstant) return {};
    if (!bits.origin.is_computed()) return {-1};
    if (const Source* known = sole_sources.find(bits)) return *known;
    if (!flow.descend()) return {-1};

    std::vector<Bits> sources;
    std::vector<Product> products;
    flow.parents(bits, sources, products);
    Source sole = {products.empty() ? 0 : -1};
    for (size_t index = 0; index < sources.size() && sole.address >= 0; ++index) {
      const Source next = sole_source(sources[index]);
      if (!next.address) continue;
      sole = {!sole.address || sole.address == next.address ? next.address : -1,
              sole.mask | next.mask};
    }
    flow.ascend();
    return sole_sources.keep(bits, sole);
  }
};

template <class Work>
bool on_large_stack(Work work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  const auto run = [](void* work) -> void* { return (*static_cast<Work*>(work))(), nullptr; };
  const bool started = !pthread_create(&thread, &attributes, run, &work);
  if (started) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return started;
}

u32 writer_of(History& history, u64 address) {
  return history.shadow.writer(address, *reinterpret_cast<const u8*>(address));
}

}  // namespace

HIPSMITH_EXPORT Trace* hipsmith_trace_new() { return new Trace; }
HIPSMITH_EXPORT void hipsmith_trace_delete(Trace* trace) { delete trace; }

HIPSMITH_EXPORT Observer* hipsmith_trace_begin(Trace* trace, u64 launch, const Region* regions,
                                               u64 count) {
  trace->recorder.launch = launch;
  trace->recorder.regions.assign(regions, regions + count);
  return &trace->recorder;
}

// For each address: the launch, workgroup, wave, lane and instruction that stored it, or -1s.
HIPSMITH_EXPORT void hipsmith_trace_stores(Trace* trace, const u64* addresses, u64 count,
                                           i32 (*out)[5]) {
  History& history = trace->recorder.history;
  for (u64 index = 0; index < count; ++index) {
    const u32 writer = writer_of(history, addresses[index]);
    const auto [workgroup, wave, instruction] = history.stores[writer / kLanes];
    const u32 fields[] = {workgroup.first, workgroup.second, wave, writer % kLanes, instruction};
    for (int field = 0; field < 5; ++field) out[index][field] = writer ? fields[field] : -1;
  }
}

// Has `trace` record a workgroup, and all those whose stores reached it in the `earlier` call.
HIPSMITH_EXPORT void hipsmith_trace_follow(Trace* trace, Trace* earlier, u64 launch,
                                           u64 workgroup) {
  std::vector<WorkgroupKey> due = {{launch, workgroup}};
  while (!due.empty()) {
    const WorkgroupKey key = due.back();
    due.pop_back();
    if (!trace->recorder.history.traced.insert(key).second) continue;
    for (WorkgroupKey producer : earlier->recorder.history.producers[key]) due.push_back(producer);
  }
}

HIPSMITH_EXPORT void hipsmith_trace_walk(Trace* trace, u64 address, u64 bytes, const Term* terms,
                                         u64 count, Summary* summary) {
  History& history = trace->recorder.history;
  for (u64 index = 0; index < count; ++index) {
    trace->terms[terms[index].address] = terms[index].number;
  }
  std::vector<Bits> element;
  for (u64 byte = address; byte < address + bytes; ++byte) {
    const std::vector<Origin>& origins = history.shadow.page(byte).origins;
    if (!writer_of(history, byte) || origins.empty()) break;
    element.push_back(Bits::of_byte(origins[byte % Shadow::kPageBytes], 0xFF));
  }
  const bool walked = element.size() == bytes && !history.is_full() &&
                      on_large_stack([&] { trace->walk(element); });
  *summary = {.inputs = trace->inputs.data(),
              .factors = trace->factors.data(),
              .signs = trace->signs.data(),
              .input_count = trace->inputs.size(),
              .product_count = trace->factors.size() / 4,
              .pair_count = trace->signs.size() / 2,
              .kinds = trace->kinds,
              .gave_up = !walked || trace->flow.gave_up};
}

}  // namespace hipsmith
