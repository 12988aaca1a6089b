"""Estimate how long an MI355X would take for what the emulator executed, and say why."""

from hipsmith.timing.calibration import load_model
from hipsmith.timing.clock import Clock, Estimate
from hipsmith.timing.figures import KernelProfile, Profile
from hipsmith.timing.model import Model
from hipsmith.timing.native import build
from hipsmith.timing.profile import profile_call, profile_stopped

__all__ = [
    "Clock",
    "Estimate",
    "KernelProfile",
    "Model",
    "Profile",
    "build",
    "load_model",
    "profile_call",
    "profile_stopped",
]
