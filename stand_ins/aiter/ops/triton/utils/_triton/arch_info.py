"""The leaderboard's GPU."""


def get_arch() -> str:
    return "gfx950"


def is_fp4_avail() -> bool:
    return True


def is_fp8_avail() -> bool:
    return True
