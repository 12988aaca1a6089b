"""Work on the GPU that is simple enough to time from its size, without emulating its kernel."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Transfer:
    """A fill, a copy, or one of torch's elementwise operations. Each is one launch."""

    read_bytes: int
    written_bytes: int
    strided_elements: int = 0  # those of a transposed operand, which each need a line of their own
    crosses_pcie: bool = False
    dimensions: int = 1  # over which the kernel works out each address, if an operand is permuted
