"""The quantiser that the task uses."""

from aiter import _mxfp4
from torch import Tensor


def dynamic_mxfp4_quant(x: Tensor, scaling_mode: str = "even") -> tuple[Tensor, Tensor]:
    """Both results are uint8. The scales are unpadded and column-major."""
    packed, scales = _mxfp4.quantize(x)
    return packed, scales.new_empty(scales.shape[::-1]).T.copy_(scales)
