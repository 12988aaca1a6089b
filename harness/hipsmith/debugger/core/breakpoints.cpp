// Calls Python around the marked instructions of one wave, on one of its passes over them.
#include "export.hpp"
#include "launch.hpp"

namespace hipsmith {
namespace {

// `breakpoints.py` mirrors these three.
enum class Moment : u32 { kBefore, kAccess, kAfter };

struct Stop {
  Moment moment;
  const Instruction* in;
  const u32* scalars;
  const Lanes* vectors;
  const u8* lds;

  // Of an access.
  const u64* addresses;
  u64 lanes;
  u32 space, direction, bytes;
};

struct Settings {
  const bool* marked;   // by instruction
  u32* passes;          // by instruction: how often the wave has executed it
  i64 workgroup, wave;  // -1 takes the first that comes, and is then filled in
  u32 pass;
  void (*show)(const Stop*);
};

class Breakpoints final : public Watcher {
 public:
  explicit Breakpoints(Settings& settings) : settings_(settings) {}

  void before(Wave& wave, const Instruction& in) override {
    stopped_ = settings_.marked[in.index] && is_chosen(wave) &&
               settings_.passes[in.index]++ == settings_.pass;
    show(Moment::kBefore, wave, in);
  }

  void access(Wave& wave, const Instruction& in, const Access& access) override {
    show(Moment::kAccess, wave, in, access);
  }

  void after(Wave& wave, const Instruction& in) override { show(Moment::kAfter, wave, in); }

 private:
  bool is_chosen(const Wave& wave) {
    if (settings_.workgroup >= 0 && settings_.workgroup != wave.workgroup->id) return false;
    if (settings_.wave >= 0 && settings_.wave != wave.id) return false;
    settings_.workgroup = wave.workgroup->id, settings_.wave = wave.id;
    return true;
  }

  void show(Moment moment, const Wave& wave, const Instruction& in, const Access& access = {}) {
    if (!stopped_) return;
    const Stop stop = {moment,
                       &in,
                       wave.scalars,
                       wave.vectors,
                       wave.workgroup->lds.data(),
                       access.address,
                       access.lanes,
                       u32(access.space),
                       u32(access.direction),
                       access.bytes};
    settings_.show(&stop);
  }

  Settings& settings_;
  bool stopped_ = false;
};

struct Debugger final : Observer {
  explicit Debugger(Settings& settings) : settings(settings) {}

  Watcher* watch(Workgroup& workgroup) override {
    workgroup.launch.needs_order = true;  // so that the first wave to come is always the same one
    return new Breakpoints(settings);
  }

  Settings& settings;
};

}  // namespace

HIPSMITH_EXPORT Observer* hipsmith_debugger_new(Settings* settings) {
  return new Debugger(*settings);
}
HIPSMITH_EXPORT void hipsmith_debugger_delete(Observer* debugger) { delete debugger; }

}  // namespace hipsmith
