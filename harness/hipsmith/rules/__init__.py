"""What a leaderboard's server refuses before it runs anything."""

from hipsmith.rules.checks import lint, lint_bytes
from hipsmith.rules.header import read_target

__all__ = ["lint", "lint_bytes", "read_target"]
