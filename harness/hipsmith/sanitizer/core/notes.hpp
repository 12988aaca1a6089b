// What the static checks know of each instruction.
#pragma once

#include "lanes.hpp"

namespace hipsmith {

// `analysis.py` mirrors this layout.
struct Note {
  u32 array_begin, array_end;  // the __shared__ array that its source names, if end is not 0
  bool array_certain;          // else it must be seen inside that array before it is blamed
  bool suspect;                // a static finding, to be reported if a wave gets here
  bool in_loop;                // or a copy of one that is, such as a peeled first try
  bool ignores_exec;           // it reads or writes inactive lanes too
  bool handwritten;
  bool guards_atomic;  // a load whose value only decides whether an atomic min or max is made
  bool is_extreme;     // such an atomic
};

// `if (v > m) atomicMax(&m, v)` is right whatever the read sees of others' atomics.
inline bool is_guarded_extreme(const Note& one, const Note& other) {
  return (one.guards_atomic && other.is_extreme) || (one.is_extreme && other.guards_atomic);
}

}  // namespace hipsmith
