#include "stats.hpp"

namespace hipsmith::timing {
namespace {

constexpr size_t kMostSpans = 400'000;

u64 count_bytes(const LineBytes& line) {
  return __builtin_popcountll(line.sector[0]) + __builtin_popcountll(line.sector[1]);
}

void count_access(const Pattern& pattern, bool is_vector, Row& row) {
  if (pattern.space == Space::kLds) {
    row.lds_bytes += pattern.bytes;
    row.lds_cycles += pattern.cycles;
    row.lds_conflicts += pattern.conflicts;
    return;
  }
  if (pattern.space == Space::kScratch) {
    row.scratch_bytes += pattern.bytes;
    return;
  }
  if (pattern.direction != Direction::kWrite) row.read_bytes += pattern.bytes;
  if (pattern.direction != Direction::kRead) row.written_bytes += pattern.bytes;
  if (!is_vector) return;
  u64 distinct = 0;
  for (const LineBytes& line : pattern.touched) distinct += count_bytes(line);
  row.lines += pattern.lines.size();
  row.fewest_lines += (distinct + kLineBytes - 1) / kLineBytes;
  row.cycles += pattern.cycles;
  row.conflicts += pattern.conflicts;
}

// Returns how many of the step's bytes are new to `seen`.
u64 mark(const Step& step, Zeroed<LineBytes>& seen) {
  u64 added = 0;
  for (size_t i = 0; i < step.pattern->lines.size(); ++i) {
    LineBytes& line = seen[step.line + step.pattern->lines[i]];
    added -= count_bytes(line);
    for (int half : {0, 1}) line.sector[half] |= step.pattern->touched[i].sector[half];
    added += count_bytes(line);
  }
  return added;
}

}  // namespace

// The counts, which depend on no constant.
Stats::Stats(const Trace& trace, bool keeps_spans)
    : rows(trace.blocks.ending_at.size()), keeps_spans_(keeps_spans), latest_(kDies * kSlots) {
  Zeroed<LineBytes> read(trace.first_lines.back()), written(trace.first_lines.back());
  for (const WaveTrace& wave : trace.waves) {
    const Block* block = nullptr;
    for (const Step& step : wave.steps) {
      if (step.block < Step::kEnd) {
        block = &trace.blocks.all[step.block];
        rows[block->last].executions += 1;
        totals.matrix_cycles += block->matrix;
      }
      const bool is_global = step.pattern && step.pattern->space == Space::kGlobal;
      if (!step.pattern || (is_global && trace.is_argument(step.line))) continue;
      count_access(*step.pattern, block->action != Action::kScalarLoad, rows[block->last]);
      if (!is_global) continue;
      if (step.pattern->direction == Direction::kWrite && block->skips_l2) {
        totals.written_back_bytes += step.pattern->sectors * kLineBytes / 2;
      }
      const Direction direction = step.pattern->direction;
      if (direction != Direction::kWrite) totals.distinct_read_bytes += mark(step, read);
      if (direction != Direction::kRead) totals.distinct_written_bytes += mark(step, written);
    }
  }
  for (u64 sectors : trace.dirty_sectors) totals.written_back_bytes += sectors * kLineBytes / 2;
}

void Stats::spend(const Span& span) {
  const bool is_life = span.state == State::kCount;
  if (!is_life) rows[span.instruction].spent[u32(span.state)] += span.end - span.start;
  if (!keeps_spans_ || spans.size() >= kMostSpans) return;
  if (is_life) return spans.push_back(span);

  // Only each die's first compute unit is kept in detail.
  if (span.unit % kUnits) return;
  size_t& latest = latest_[span.unit / kUnits * kSlots + span.slot];
  Span* last = latest ? &spans[latest - 1] : nullptr;
  if (last && last->end == span.start && last->state == span.state &&
      last->workgroup == span.workgroup && span.state == State::kIssuing) {
    last->end = span.end;
  } else {
    spans.push_back(span);
    latest = spans.size();
  }
}

void Stats::close(const Trace& trace) {
  for (const Block& block : trace.blocks.all) {
    const Row whole = rows[block.last];
    for (u32 i = block.first; i <= block.last; ++i) {
      rows[i].executions = whole.executions;
      for (State state : {State::kIssuing, State::kSharingSimd, State::kFetching}) {
        rows[i].spent[u32(state)] = whole.spent[u32(state)] * trace.blocks.cycles[i] / block.alone;
      }
    }
  }
}

}  // namespace hipsmith::timing
