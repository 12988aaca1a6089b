// The observer that runs every check on one execution.
#include "array_bounds.hpp"
#include "export.hpp"
#include "garbage.hpp"
#include "global_races.hpp"
#include "journal.hpp"
#include "lds_races.hpp"
#include "pending_loads.hpp"
#include "plan.hpp"

namespace hipsmith {
namespace {

// What the workgroups of a launch have in common.
struct Shared {
  const Plan& plan;
  GlobalHistory history;
  // Finding the silent stores to LDS takes time, so a launch does so only when it starts over.
  std::atomic<bool> has_lds_conflict = false;
};

class Checks final : public Watcher {
 public:
  Checks(Workgroup& workgroup, Shared& shared, bool knows_silent_stores)
      : ordered_(workgroup.launch.ordered),
        knows_silent_stores_(knows_silent_stores),
        shared_(shared),
        plan_(shared.plan),
        pending_(workgroup, counters_),
        lds_(workgroup, counters_, plan_.notes),
        global_(workgroup, counters_, plan_.notes, shared.history),
        garbage_(workgroup),
        arrays_(workgroup.launch, plan_.notes) {}

  u32 run(Wave& wave, u32 budget) override { return step(wave, budget, *this); }

  void start() override {
    counters_.start();
    pending_.start();
    lds_.start();
    if (ordered_) global_.start();
    garbage_.start();
    arrays_.start();
  }

  [[gnu::always_inline]] u32 skippable(Wave& wave, const Instruction& in) override {
    const Plan::Site& site = plan_[in];
    is_cleared_ = clears(wave, plan_.stretch(site), site.ignores_exec);
    return is_cleared_ ? site.alu_count : count_cleared(wave, &in, site.alu_count);
  }

  [[gnu::always_inline]] void before(Wave& wave, const Instruction& in) override {
    const Plan::Site site = plan_[in];
    const Unit unit = site.unit;
    if (site.may_be_early) pending_.check(wave, in);
    if (site.is_suspect) wave.report({"reached", in.index, .lane = first_lane(wave.exec())});
    if (is_counted(unit)) {
      if (ordered_ && in.opcode->effect >= Effect::kWriteBack) global_.control_cache(wave, in);
      counters_.issue(wave, unit);
      if (site.may_be_late) pending_.issue(wave, in);
      lds_accesses_ = 0;
    } else if (unit == Unit::kWait) {
      counters_.wait(wave, in.vmcnt, in.lgkmcnt);
    } else if (unit == Unit::kMatrix && wave.exec() != kAllLanes) {
      wave.report({"matrix-under-mask", in.index, .lane = first_lane(~wave.exec()),
                   .details = {wave.exec()}});
    }
    if (!is_cleared_ || &in == &wave.workgroup->displaced)
      garbage_.before(wave, in, plan_.notes[in.index].ignores_exec);
  }

  void access(Wave& wave, const Instruction& in, const Access& access) override {
    if (ordered_ && access.space != Space::kScratch) global_.note_flag(wave, in, access);
    if (access.space == Space::kLds) return access_lds(wave, in, access);
    // A launch runs side by side, or ahead, only while no wave touches what another writes.
    const bool is_global = access.space == Space::kGlobal;
    if (is_global && ordered_ && !wave.workgroup->is_ahead && !in.has(Instruction::kUnused)) {
      global_.access(wave, in, access);
    }
    const bool is_marked = is_global && access.direction == Direction::kWrite;  // by the emulator
    garbage_.access(wave, in, access, is_marked || garbage_.is_defined(wave, access));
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
  [[gnu::always_inline]] bool clears(const Wave& wave, const RegisterUse& use, bool ignores_exec) {
    return (!ignores_exec || wave.exec() == kAllLanes) &&
           garbage_.registers(wave).clears(use, wave.exec());
  }

  // How many instructions go by before the first that may read garbage.
  [[gnu::noinline]] u32 count_cleared(const Wave& wave, const Instruction* in, u32 most) {
    u32 count = 0;
    for (; count < most; ++count, ++in) {
      if (!clears(wave, plan_.own_use(*in), plan_.notes[in->index].ignores_exec)) break;
    }
    return count;
  }

  void access_lds(const Wave& wave, const Instruction& in, const Access& access) {
    const bool was_defined = lds_.begin(wave, in, access);
    const bool is_defined =
        (was_defined && !garbage_.has_stored_in_lds()) || garbage_.is_defined(wave, access);
    u64 silent = knows_silent_stores_ ? silent_lanes(access) : 0;
    for (int lane : LanesOf{is_defined ? 0 : silent}) {
      if (!garbage_.is_defined(wave, access, lane)) silent &= ~lane_bit(lane);
    }
    if (!lds_.finish(access, silent, is_defined) && !knows_silent_stores_) {
      shared_.has_lds_conflict = true;
      wave.workgroup->launch.journal->start_over();
    }
    arrays_.access(wave, in, access, lds_accesses_++);
    garbage_.access(wave, in, access, is_defined);
  }

  const bool ordered_, knows_silent_stores_;
  Shared& shared_;
  const Plan& plan_;
  Counters counters_;
  PendingLoads pending_;
  LdsRaces lds_;
  GlobalRaces global_;
  Garbage garbage_;
  ArrayBounds arrays_;
  // Of the current instruction:
  bool is_cleared_ = false;  // its registers hold no garbage
  u32 lds_accesses_ = 0;
};

struct Sanitizer final : Observer {
  explicit Sanitizer(const Plan& plan) : shared{plan} {}

  void begin(const Launch& launch) override {
    shared.history = {};
    knows_silent_stores = shared.has_lds_conflict || !launch.journal;
  }
  Watcher* watch(Workgroup& workgroup) override {
    return new Checks(workgroup, shared, knows_silent_stores);
  }

  Shared shared;
  bool knows_silent_stores = false;
};

}  // namespace

HIPSMITH_EXPORT Plan* hipsmith_plan_new(const Instruction* program, const Note* notes, u32 first,
                                        u32 last) {
  return new Plan(program, notes, first, last);
}
HIPSMITH_EXPORT void hipsmith_plan_delete(Plan* plan) { delete plan; }

HIPSMITH_EXPORT Observer* hipsmith_sanitizer_new(const Plan* plan) { return new Sanitizer(*plan); }
HIPSMITH_EXPORT void hipsmith_sanitizer_delete(Observer* sanitizer) { delete sanitizer; }

}  // namespace hipsmith
