"""The leaderboard: calling the user's popcorn-cli, and reading what it prints."""

from hipsmith.popcorn.parse import Reading, parse_output, read_output
from hipsmith.popcorn.refusal import Refusal

__all__ = ["Reading", "Refusal", "parse_output", "read_output"]
