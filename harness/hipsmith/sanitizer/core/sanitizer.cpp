// The observer that runs every check on one execution.
#include "array_bounds.hpp"
#include "export.hpp"
#include "garbage.hpp"
#include "global_races.hpp"
#include "lds_races.hpp"
#include "pending_loads.hpp"

namespace hipsmith {
namespace {

class Checks final : public Watcher {
 public:
  Checks(Workgroup& workgroup, const Note* notes, GlobalHistory& history)
      : ordered_(workgroup.launch.ordered),
        notes_(notes),
        pending_(workgroup, counters_),
        lds_(workgroup, counters_, notes),
        global_(workgroup, counters_, notes, history),
        garbage_(workgroup),
        arrays_(workgroup.launch, notes) {}

  u32 run(Wave& wave, u32 budget) override {
    Filter filter{*this, notes_};
    filter.update(wave);
    return step(wave, budget, filter);
  }

  void start() override {
    counters_ = {};
    pending_.start();
    lds_.start();
    if (ordered_) global_.start();
    garbage_.start();
    arrays_.start();
  }

  void before(Wave& wave, const Instruction& in) override {
    const Unit unit = in.opcode->unit;
    const Note& note = notes_[in.index];
    const bool is_displaced = &in == &wave.workgroup->displaced;
    if (is_displaced || pending_.registers(wave).meets(note.footprint)) pending_.check(wave, in);
    if (note.suspect) wave.report({"reached", in.index, .lane = first_lane(wave.exec())});
    if (is_counted(unit)) {
      if (ordered_ && in.opcode->effect >= Effect::kWriteBack) global_.control_cache(wave, in);
      counters_.issue(wave, unit);
      pending_.issue(wave, in);
      lds_accesses_ = 0;
    } else if (unit == Unit::kWait) {
      counters_.wait(wave, in.vmcnt, in.lgkmcnt);
    } else if (unit == Unit::kMatrix && wave.exec() != kAllLanes) {
      wave.report({"matrix-under-mask", in.index, .lane = first_lane(~wave.exec()),
                   .details = {wave.exec()}});
    }
    if (is_displaced || garbage_.registers(wave).meets(note.footprint))
      garbage_.before(wave, in, note.ignores_exec);
  }

  void access(Wave& wave, const Instruction& in, const Access& access) override {
    if (access.space == Space::kLds) {
      lds_.access(wave, in, access);
      arrays_.access(wave, in, access, lds_accesses_++);
    } else if (access.space == Space::kGlobal && ordered_ && !wave.workgroup->is_ahead &&
               !in.has(Instruction::kUnused)) {
      // Workgroups run side by side only while none touches what another writes.
      global_.access(wave, in, access);
    }
    garbage_.access(wave, in, access);
  }

  void over_read(Wave& wave, const Instruction& in, const Access&) override {
    garbage_.over_read(wave, in);
  }

  void after(Wave& wave, const Instruction& in) override {
    garbage_.after(wave, in);
    if (wave.state == Wave::State::kEnded) counters_.wait(wave, 0, 0);
  }

  void barrier() override {
    lds_.barrier();
    if (ordered_) global_.barrier();
    counters_.last_barrier = counters_.now;
  }

 private:
  // Lets an instruction pass unseen if it is plain arithmetic on registers that are in order.
  struct Filter {
    Checks& checks;
    const Note* notes;
    RegisterSet watched;
    bool is_seen;

    void update(const Wave& wave) {
      watched.unite(checks.pending_.registers(wave), checks.garbage_.registers(wave));
      if (wave.mode() & Mode::kIndexing) watched.add_all();
    }
    void before(Wave& wave, const Instruction& in) {
      if ((is_seen = watched.meets(notes[in.index].trigger))) checks.before(wave, in);
    }
    void after(Wave& wave, const Instruction& in) {
      if (is_seen) checks.after(wave, in), update(wave);
    }
  };

  const bool ordered_;
  const Note* notes_;
  Counters counters_;
  PendingLoads pending_;
  LdsRaces lds_;
  GlobalRaces global_;
  Garbage garbage_;
  ArrayBounds arrays_;
  u32 lds_accesses_ = 0;  // by the current instruction
};

struct Sanitizer final : Observer {
  explicit Sanitizer(const Note* notes) : notes(notes) {}
  void begin(const Launch&) override { history = {}; }
  Watcher* watch(Workgroup& workgroup) override { return new Checks(workgroup, notes, history); }

  const Note* notes;
  GlobalHistory history;
};

}  // namespace

HIPSMITH_EXPORT void hipsmith_sanitizer_prepare(const Instruction* program, Note* notes, u32 first,
                                                u32 last) {
  for (u32 i = first; i <= last; ++i) {
    const Instruction& in = program[i];
    const Unit unit = in.opcode->unit;
    const bool is_plain = !is_counted(unit) && unit != Unit::kWait && unit != Unit::kMatrix &&
                          !notes[i].suspect && !in.has(Instruction::kRelative) &&
                          !std::strstr(in.opcode->name, "endpgm") &&
                          !std::strstr(in.opcode->name, "gpr_idx");
    notes[i].footprint = RegisterSet::footprint_of(in);
    notes[i].trigger = is_plain ? notes[i].footprint : RegisterSet::everything();
  }
}

HIPSMITH_EXPORT Observer* hipsmith_sanitizer_new(const Note* notes) { return new Sanitizer(notes); }
HIPSMITH_EXPORT void hipsmith_sanitizer_delete(Observer* sanitizer) { delete sanitizer; }

}  // namespace hipsmith
