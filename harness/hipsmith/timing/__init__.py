"""Estimate how long an MI355X would take for what the emulator executed, and say why."""

from hipsmith.timing.clock import Clock, Estimate
from hipsmith.timing.model import Model
from hipsmith.timing.native import build

__all__ = ["Clock", "Estimate", "Model", "build"]
