// The observer that fills a History.
#pragma once

#include "history.hpp"

namespace hipsmith {

// Device memory whose contents no kernel need have stored. `trace.py` mirrors this layout.
struct Region {
  u64 address, size;
  bool is_input;
};

struct Recorder final : Observer {
  Watcher* watch(Workgroup& workgroup) override;

  History history;
  u32 launch = 0;
  std::vector<Region> regions;  // all but kernel arguments and the code's own tables
};

}  // namespace hipsmith
