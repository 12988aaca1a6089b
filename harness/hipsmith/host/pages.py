"""Device memory with empty space on either side.

`malloc` puts blocks side by side, so an overrun would land in another tensor and go unseen.
"""

import contextlib
import mmap

import numpy as np
from numpy.typing import NDArray

from hipsmith.errors import CannotJudgeError

_GAP = 2 * 2**20  # never touched, so it takes addresses but no memory


def spaced_bytes(size: int) -> NDArray[np.uint8]:
    """An array that begins on a page, so it is aligned at least as a GPU's would be."""
    try:
        pages = mmap.mmap(-1, size + 2 * _GAP, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except (OSError, OverflowError) as error:
        raise CannotJudgeError(f"this machine has no room for {size:,} bytes more") from error
    with contextlib.suppress(OSError):  # a huge page would round a small tensor up to 2 MiB
        pages.madvise(mmap.MADV_NOHUGEPAGE if size < _GAP else mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8, size, _GAP)
