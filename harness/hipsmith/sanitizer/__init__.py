"""Watches an execution for the faults that comparing outputs would hide."""

from hipsmith.sanitizer.sanitizer import Sanitizer, build

__all__ = ["Sanitizer", "build"]
