// When each flag or counter was written, in one replay.
#pragma once

#include "costs.hpp"
#include "trace.hpp"

namespace hipsmith::timing {

class Signals {
 public:
  struct Arrival {
    Cycle time = -1;  // not sent yet
    u32 round_trips = 0;
    bool complete = false;  // it also stands for every earlier write to its address
  };

  // Signals from engines that are not replayed count as sent at the start.
  Signals(const Trace& trace, u32 engines) : trace_(trace), arrivals_(trace.signal_engine.size()) {
    for (size_t i = 0; i < arrivals_.size(); ++i) {
      if (!(engines >> trace.signal_engine[i] & 1)) arrivals_[i].time = 0;
    }
  }

  void send(u32 signal, Cycle time, u32 round_trips) { arrivals_[signal] = {time, round_trips}; }

  // Null until this write and all before it have been sent.
  const Arrival* receive(u32 signal) {
    Arrival all = {0, 0, true};
    for (u32 at = signal; at != Trace::kNoSignal; at = trace_.earlier_signal[at]) {
      const Arrival& each = arrivals_[at];
      if (each.time < 0) return nullptr;
      all.time = max(all.time, each.time);
      all.round_trips = max(all.round_trips, each.round_trips);
      if (each.complete) break;
    }
    return &(arrivals_[signal] = all);
  }

  Cycle last_progress = 0;  // the latest time at which any wave did more than wait for a signal

 private:
  const Trace& trace_;
  std::vector<Arrival> arrivals_;
};

}  // namespace hipsmith::timing
