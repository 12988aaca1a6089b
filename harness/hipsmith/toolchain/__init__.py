"""HIP source to gfx950 code and a host library, with a cache."""

from hipsmith.toolchain.device import DeviceCode

__all__ = ["DeviceCode"]
