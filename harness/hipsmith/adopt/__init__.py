"""A workspace made from a problem folder of gpu-mode/reference-kernels."""

from hipsmith.adopt.task import Adoption, adopt_task

__all__ = ["Adoption", "adopt_task"]
