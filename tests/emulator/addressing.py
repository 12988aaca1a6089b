"""Where the lanes of a snippet reach into memory: 32 bytes each, in a shuffled order."""

import numpy as np
from emulator.snippets import SOME, State, active

ON = active(SOME)
OFFSETS = np.random.default_rng(0).permutation(64).astype(np.uint32) * 32  # in v10
POINTER = "v_mov_b32 v11, 0; v_lshl_add_u64 v[12:13], v[10:11], 0, s[16:17];"
LDS_POINTER = "v_mov_b32 v12, v10; s_mov_b64 s[0:1], src_shared_base; v_mov_b32 v13, s1;"


def span(first, size):
    return f"v{first}" if size <= 4 else f"v[{first}:{first + size // 4 - 1}]"


def start():
    state = State.random()
    state.v[10] = OFFSETS
    return state


def places(offsets, size):
    return offsets[:, None] + np.arange(size)
