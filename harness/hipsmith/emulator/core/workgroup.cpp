// The state in which a workgroup's waves enter the kernel.
#include "launch.hpp"

namespace hipsmith {
namespace {

class Watchers final : public Watcher {
 public:
  explicit Watchers(Workgroup& workgroup) {
    const Launch& launch = workgroup.launch;
    for (u32 i = 0; i < launch.observer_count; ++i) {
      all_.emplace_back(launch.observers[i]->watch(workgroup));
    }
  }

  void start() override {
    for (auto& each : all_) each->start();
  }
  u32 run(Wave& wave, u32 budget) override { return step(wave, budget, *this); }
  u32 skippable(Wave& wave, const Instruction& in) override {
    u32 count = in.alu_run;
    for (auto& each : all_) count = min(count, each->skippable(wave, in));
    return count;
  }
  void before(Wave& wave, const Instruction& in) override {
    for (auto& each : all_) each->before(wave, in);
  }
  void access(Wave& wave, const Instruction& in, const Access& access) override {
    for (auto& each : all_) each->access(wave, in, access);
  }
  void over_read(Wave& wave, const Instruction& in, const Access& access) override {
    for (auto& each : all_) each->over_read(wave, in, access);
  }
  void after(Wave& wave, const Instruction& in) override {
    for (auto& each : all_) each->after(wave, in);
  }
  void barrier() override {
    for (auto& each : all_) each->barrier();
  }
  void finish() override {
    for (auto& each : all_) each->finish();
  }

 private:
  std::vector<std::unique_ptr<Watcher>> all_;
};

// What each wave finds in v0.
std::vector<Lanes> work_item_ids(const Launch& launch) {
  std::vector<Lanes> ids(launch.wave_count());
  const u32 width = launch.block[0], height = launch.block[1];
  const u32 enabled = (u32{1} << 10 * launch.work_item_dimensions) - 1;
  for (u32 item = 0; item < launch.work_items(); ++item) {
    const u32 x = item % width, y = item / width % height, z = item / width / height;
    ids[item / kLanes][item % kLanes] = (x | y << 10 | z << 20) & enabled;
  }
  return ids;
}

}  // namespace

Workgroup::Workgroup(Launch& launch)
    : launch(launch),
      waves(launch.wave_count()),
      lds(launch.lds_bytes),
      vectors_(waves.size() * launch.vector_registers),
      work_item_ids_(work_item_ids(launch)),
      scratch_(waves.size() * kLanes * launch.scratch_bytes) {
  if (launch.observer_count == 1) watcher.reset(launch.observers[0]->watch(*this));
  if (launch.observer_count > 1) watcher.reset(new Watchers(*this));
}

void Workgroup::start(u32 flat_id) {
  id = flat_id;
  sees_others = false;
  std::memset(lds.data(), kGarbage, lds.size());
  claims_at_barriers.clear();
  unfilled_ = ~u32{0};
  for (Wave& wave : waves) start_wave(wave);
  if (watcher) watcher->start();
}

void Workgroup::start_wave(Wave& wave) {
  const int index = &wave - waves.data();
  wave = {.vectors = vectors_.data() + index * launch.vector_registers,
          .vector_count = launch.vector_registers,
          .scratch = scratch_.data() + size_t{launch.scratch_bytes} * kLanes * index,
          .next = launch.program + launch.entry,
          .workgroup = this,
          .watcher = watcher.get(),
          .id = index};

  std::memset(wave.scalars, kGarbage, kExec * sizeof(u32));
  wave.scalars[kMode] = launch.mode;
  u32 filled = launch.user_scalar_count;
  std::memcpy(wave.scalars, launch.user_scalars, filled * sizeof(u32));
  for (u32 axis = 0, rest = id; axis < 3; rest /= launch.grid[axis++]) {
    if (launch.workgroup_id_mask >> axis & 1) wave.scalars[filled++] = rest % launch.grid[axis];
  }

  const u32 first = index * kLanes;
  const u32 live = min<u32>(launch.work_items() - first, kLanes);
  wave.set_pair(kExec, kAllLanes >> (kLanes - live));
  wave.vectors[0] = work_item_ids_[index];
}

void Workgroup::fill_registers(Wave& wave) {
  unfilled_ &= ~(u32{1} << wave.id);
  std::memset(wave.vectors + 1, kGarbage, (wave.vector_count - 1) * sizeof(Lanes));
  std::memset(wave.scratch, kGarbage, size_t{launch.scratch_bytes} * kLanes);
}

}  // namespace hipsmith
