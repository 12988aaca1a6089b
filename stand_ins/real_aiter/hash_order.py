"""The order in which libstdc++'s `unordered_map` yields its string keys."""

import functools
from collections.abc import Iterable

BUCKET_COUNTS = (13, 29, 59, 127, 257, 541)  # as the table grows
MULTIPLIER, SEED, MASK = 0xC6A4A7935BD1E995, 0xC70F6907, 2**64 - 1


def in_hash_order(keys: Iterable[str]) -> list[str]:
    """The map is one linked list. A key goes first in its bucket, or else first of all."""
    order: list[str] = []
    counts = iter(BUCKET_COUNTS)
    buckets = next(counts)
    for key in keys:
        pending = [key]
        if len(order) == buckets:
            buckets, pending, order = next(counts), [*order, key], []
        for each in pending:
            taken = [_murmur(other) % buckets for other in order]
            bucket = _murmur(each) % buckets
            order.insert(taken.index(bucket) if bucket in taken else 0, each)
    return order


@functools.cache
def _murmur(text: str) -> int:
    def mixed(word: int) -> int:
        return word ^ word >> 47

    data = text.encode()
    state = SEED ^ len(data) * MULTIPLIER & MASK
    for start in range(0, len(data), 8):
        word = int.from_bytes(data[start : start + 8], "little")
        if start + 8 <= len(data):
            word = mixed(word * MULTIPLIER & MASK) * MULTIPLIER & MASK
        state = (state ^ word) * MULTIPLIER & MASK
    return mixed(mixed(state) * MULTIPLIER & MASK)
