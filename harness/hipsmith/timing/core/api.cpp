// What Python calls.
#include <optional>

#include "die.hpp"
#include "export.hpp"

namespace hipsmith::timing {
namespace {

// A die is a few megabytes, so one thread's jobs take turns in the same memory.
class Replayer {
 public:
  void run(const Trace& trace, Job& job, Stats* stats) {
    Signals signals(trace, job.engines);
    std::vector<Die*> dies;
    for (u32 index = 0; index < kDies; ++index) {
      if (!(job.engines & kEnginesOfFirstDie << index)) continue;
      auto& room = rooms_[dies.size()];
      if (!room) room.reset(new std::optional<Die>);
      dies.push_back(&room->emplace(trace, job, index, signals, stats));
    }
    for (Cycle now = 0, next; now < kNever; now = next) {
      next = kNever;
      for (Die* die : dies) next = min(next, die->advance(now));
    }
    job.end = -1;
    for (const Die* die : dies) {
      if (die->end() <= job.end) continue;
      job.end = die->end();
      job.last_engine = die->last_engine();
      job.demand = die->demand();
    }
  }

 private:
  std::unique_ptr<std::optional<Die>> rooms_[kDies];
};

// `native.py` mirrors this layout.
struct StatsView {
  Stats* stats;
  const Row* rows;
  const Span* spans;
  u64 span_count;
  Totals totals;
};

}  // namespace

HIPSMITH_EXPORT Observer* hipsmith_trace_new(const Region* regions, u32 count, u64 budget,
                                             u32 places, f64 flushed_lines) {
  Trace* trace = new Trace;
  trace->regions.assign(regions, regions + count);
  trace->budget = budget;
  trace->places = places;
  trace->flushed_lines = flushed_lines;
  return trace;
}

HIPSMITH_EXPORT void hipsmith_trace_pack(const Trace* trace, void (*take)(const u8*, size_t)) {
  const std::vector<u8> bytes = pack(*trace);
  take(bytes.data(), bytes.size());
}

HIPSMITH_EXPORT Trace* hipsmith_trace_unpack(const u8* bytes) {
  Trace* trace = new Trace;
  unpack(bytes, *trace);
  return trace;
}

HIPSMITH_EXPORT void hipsmith_trace_free(Trace* trace) { delete trace; }

HIPSMITH_EXPORT void hipsmith_trace_summarize(const Trace* trace, Summary* summary) {
  *summary = trace->summary;
}

// No job depends on another, so the number of threads changes nothing.
HIPSMITH_EXPORT void hipsmith_replay(const Trace* trace, Job* jobs, u32 count, u32 threads) {
  std::atomic<u32> next = 0;
  on_threads(min(threads, count), [&] {
    Replayer replayer;
    for (u32 i; (i = next++) < count;) replayer.run(*trace, jobs[i], nullptr);
  });
}

HIPSMITH_EXPORT void hipsmith_stats_new(const Trace* trace, const Costs* costs, u32 keeps_spans,
                                        StatsView* view) {
  Stats* stats = new Stats(*trace, keeps_spans);
  Replayer replayer;
  const Summary& summary = trace->summary;
  for (u32 die = 0; die < (summary.couples_dies ? 1 : kDies); ++die) {
    const u32 engines = summary.couples_dies ? kAllEngines : kEnginesOfFirstDie << die;
    Job job = {*costs, engines, {1, 1, 1, 1}};
    replayer.run(*trace, job, stats);
    stats->totals.end = max(stats->totals.end, job.end);
  }
  stats->close(*trace);
  *view = {stats, stats->rows.data(), stats->spans.data(), stats->spans.size(), stats->totals};
}

HIPSMITH_EXPORT void hipsmith_stats_free(Stats* stats) { delete stats; }

}  // namespace hipsmith::timing
