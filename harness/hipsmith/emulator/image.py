"""Loads a code object into this process, as the HIP runtime would into a GPU."""

import numpy as np
from numpy.typing import NDArray

from hipsmith.toolchain.elf import Elf

_PAGE = 4096


def load_image(elf: Elf) -> NDArray[np.uint8]:
    """A copy on pages of its own, whose pointers hold real addresses."""
    size = len(elf.image) + _PAGE
    storage = np.zeros(size + _PAGE, np.uint8)
    image = storage[-storage.ctypes.data % _PAGE :][:size]
    image[: len(elf.image)] = np.frombuffer(elf.image, np.uint8)
    for place, offset in elf.pointers.items():
        image[place : place + 8].view("<u8")[0] = (image.ctypes.data + offset) % 2**64
    return image
