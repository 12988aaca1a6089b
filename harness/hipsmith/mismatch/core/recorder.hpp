// The observer that fills a History.
#pragma once

#include "history.hpp"

namespace hipsmith {

// Device memory whose contents no kernel need have stored. `trace.py` mirrors this layout.
struct Region {
  u64 address, size;
  const u8* original;  // of an input: a copy that nothing has touched; else null

  // A submission may use an input as scratch memory. One byte could be the same by chance.
  bool holds_input(u64 at) const {
    const u64 first = (at - address) / 4 * 4;
    const auto* now = reinterpret_cast<const u8*>(address + first);
    return original && !std::memcmp(now, original + first, min<u64>(4, size - first));
  }
};

struct Recorder final : Observer {
  Watcher* watch(Workgroup& workgroup) override;

  History history;
  u32 launch = 0;
  std::vector<Region> regions;  // all but kernel arguments and the code's own tables
};

}  // namespace hipsmith
