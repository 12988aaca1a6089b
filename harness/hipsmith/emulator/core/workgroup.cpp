// The state in which a workgroup's waves enter the kernel.
#include "launch.hpp"

namespace hipsmith {
namespace {

class Watchers : public Watcher {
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

}  // namespace

Workgroup::Workgroup(Launch& launch)
    : launch(launch),
      waves(launch.wave_count()),
      lds(launch.lds_bytes),
      vectors_(waves.size() * launch.vector_registers),
      scratch_(waves.size() * kLanes * launch.scratch_bytes) {
  if (launch.observer_count == 1) watcher.reset(launch.observers[0]->watch(*this));
  if (launch.observer_count > 1) watcher.reset(new Watchers(*this));
}

void Workgroup::start(u32 flat_id) {
  id = flat_id;
  sees_others = false;
  std::memset(lds.data(), kGarbage, lds.size());
  std::memset(scratch_.data(), kGarbage, scratch_.size());
  std::memset(vectors_.data(), kGarbage, vectors_.size() * sizeof(Lanes));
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

  const u32 width = launch.block[0], height = launch.block[1];
  const u32 enabled = (u32{1} << 10 * launch.work_item_dimensions) - 1;
  u32 x = first % width, y = first / width % height, z = first / width / height;
  wave.vectors[0] = {};
  for (u32 lane = 0; lane < live; ++lane) {
    wave.vectors[0][lane] = (x | y << 10 | z << 20) & enabled;
    if (++x < width) continue;
    x = 0;
    if (++y == height) y = 0, ++z;
  }
}

}  // namespace hipsmith
