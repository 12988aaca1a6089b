"""The back ends, and what each can do. All other code asks for a capability, not for a name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capabilities:
    name: str
    implementation: str  # a `Backend`, imported alone: a GPU needs none of the emulator's packages
    runs_kernels: bool  # else no case gets a verdict
    uses_gpu: bool  # it measures times, and no process that has touched it may fork

    @property
    def emulates(self) -> bool:
        """It sanitizes and estimates, and the task's tensors are in this machine's memory."""
        return self.runs_kernels and not self.uses_gpu


EMU = Capabilities("emu", "emu.backend:EmuBackend", runs_kernels=True, uses_gpu=False)
GPU = Capabilities("gpu", "gpu.backend:GpuBackend", runs_kernels=True, uses_gpu=True)
COMPILE = Capabilities("compile", "compile_only:CompileBackend", runs_kernels=False, uses_gpu=False)

BACKENDS = {each.name: each for each in (EMU, GPU, COMPILE)}
AUTO = "auto"
CHOICES = (AUTO, *BACKENDS)
