"""Source to device code and a host library: flags, hipify, headers and line maps."""
