// A surveyed trace as bytes, so that another process can replay it. Only the same build reads them.
//
// Equal launches give equal bytes: patterns are merged and numbered by their first use, and so are
// allocations, which the recorder numbered by their addresses on the host.
#include <algorithm>
#include <map>

#include "trace.hpp"

namespace hipsmith::timing {
namespace {

struct Writer {
  std::vector<u8> bytes;

  void raw(const void* data, size_t size) {
    bytes.insert(bytes.end(), static_cast<const u8*>(data), static_cast<const u8*>(data) + size);
  }
  template <class T>
  void field(const T& value) {
    raw(&value, sizeof value);
  }
  template <class T>
  void field(const std::vector<T>& values) {
    field(values.size());
    raw(values.data(), values.size() * sizeof(T));
  }
  void operator()(const auto&... values) { (field(values), ...); }
};

struct Reader {
  const u8* next;

  void raw(void* data, size_t size) {
    if (size) std::memcpy(data, next, size);
    next += size;
  }
  template <class T>
  void field(T& value) {
    raw(&value, sizeof value);
  }
  template <class T>
  void field(std::vector<T>& values) {
    values.resize(count());
    raw(values.data(), values.size() * sizeof(T));
  }
  void operator()(auto&... values) { (field(values), ...); }

  size_t count() {
    size_t count;
    field(count);
    return count;
  }
};

struct StoredStep {
  u32 block, line;
  u32 pattern;  // counted from 1
};

struct StoredLink {
  u32 step, kind, signal;
};

void exchange_pattern(auto& archive, auto& p) {
  archive(p.space, p.direction, p.lanes, p.bytes, p.cycles, p.conflicts, p.tag_conflicts, p.sectors,
          p.repeats, p.lines);
}

void exchange_header(auto& archive, auto& t) {
  archive(t.blocks.all, t.blocks.code_lines, t.waves_per_workgroup, t.scratch_lines,
          t.flushed_lines, t.dirty_sectors, t.earlier_signal, t.signal_engine);
}

class Packer {
 public:
  explicit Packer(const Trace& trace) : trace_(trace), moved_(trace.first_lines.size(), kNotYet) {}

  std::vector<u8> pack() {
    Writer waves;
    for (const WaveTrace& wave : trace_.waves) {
      std::vector<StoredStep> steps;
      std::vector<StoredLink> links;
      for (const Step& step : wave.steps) {
        const bool is_global = step.pattern && step.pattern->space == Space::kGlobal;
        steps.push_back(
            {step.block, is_global ? move(step.line) : step.line, number(step.pattern)});
      }
      for (const Link& link : wave.links) links.push_back({link.step, link.kind, link.signal});
      waves(steps, links);
    }
    Writer all;
    Summary summary = trace_.summary;
    summary.bytes = 0;  // it depends on how many threads made patterns
    exchange_header(all, trace_);
    all(summary, sharing_, cold_pages_, by_content_.size());
    for (const Writer* part : {&patterns_, &waves}) all.raw(part->bytes.data(), part->bytes.size());
    return all.bytes;
  }

 private:
  static constexpr u32 kNotYet = ~u32{0};

  u32 number(const Pattern* pattern) {
    if (!pattern) return 0;
    u32& known = by_address_[pattern];
    if (known) return known;
    Writer content;
    exchange_pattern(content, *pattern);
    const auto [entry, is_new] = by_content_.try_emplace(content.bytes, by_content_.size() + 1);
    if (is_new) patterns_.raw(content.bytes.data(), content.bytes.size());
    return known = entry->second;
  }

  u32 move(u32 line) {
    const auto& firsts = trace_.first_lines;
    const size_t index = std::upper_bound(firsts.begin(), firsts.end(), line) - firsts.begin() - 1;
    const u32 first = firsts[index], end = firsts[index + 1];
    if (moved_[index] == kNotYet) {
      moved_[index] = sharing_.size();
      sharing_.insert(sharing_.end(), &trace_.sharing[first], &trace_.sharing[end]);
      const auto pages = trace_.cold_pages.begin();
      cold_pages_.insert(cold_pages_.end(), pages + first / kPageLines, pages + end / kPageLines);
    }
    return moved_[index] + line - first;
  }

  const Trace& trace_;
  std::vector<u32> moved_;  // by allocation: its first line in the archive
  std::vector<Sharing> sharing_;
  std::vector<u8> cold_pages_;
  std::map<const Pattern*, u32> by_address_;
  std::map<std::vector<u8>, u32> by_content_;
  Writer patterns_;
};

}  // namespace

std::vector<u8> pack(const Trace& trace) { return Packer(trace).pack(); }

void unpack(const u8* bytes, Trace& trace) {
  Reader reader = {bytes};
  exchange_header(reader, trace);
  reader(trace.summary);
  const size_t lines = reader.count();
  trace.sharing = Zeroed<Sharing>(lines);
  reader.raw(&trace.sharing[0], lines * sizeof(Sharing));
  reader(trace.cold_pages);
  trace.patterns.resize(reader.count());
  for (auto& pattern : trace.patterns) {
    pattern.reset(new Pattern);
    exchange_pattern(reader, *pattern);
  }
  trace.waves.resize(size_t{trace.summary.workgroups} * trace.waves_per_workgroup);
  std::vector<StoredStep> steps;
  std::vector<StoredLink> links;
  for (WaveTrace& wave : trace.waves) {
    reader(steps, links);
    wave.steps.reserve(steps.size());
    for (const auto [block, line, pattern] : steps) {
      wave.steps.push_back({block, line, pattern ? trace.patterns[pattern - 1].get() : nullptr});
    }
    for (const auto [step, kind, signal] : links) {
      wave.links.push_back({step, Link::Kind(kind), signal});
    }
  }
}

}  // namespace hipsmith::timing
