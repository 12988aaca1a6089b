"""Printing what `debug` saw."""

import itertools
from collections.abc import Iterator, Sequence

from hipsmith.cli.output import plain, say, short_path
from hipsmith.debugger.snapshot import Access, Executed, Lds, Matrices, Matrix, Number, Snapshot

WIDTH = 100  # that the values of several lanes may share
BLOCK = 32  # columns of a matrix that are printed together; one scale serves as many
LDS_ROW = 32  # bytes


def print_snapshot(snapshot: Snapshot, lanes: range | None = None) -> None:
    for line in snapshot_lines(snapshot, lanes):
        say(plain(line, "bold" if line[:1].strip() else ""))


def snapshot_lines(snapshot: Snapshot, lanes: range | None = None) -> Iterator[str]:
    yield f"{short_path(snapshot.file)}:{snapshot.line} in {snapshot.kernel}"
    yield (
        f"  launch {snapshot.launch}, workgroup {snapshot.workgroup}, wave {snapshot.wave}, "
        f"pass {snapshot.pass_number} (it makes {snapshot.passes})"
    )
    for executed in snapshot.instructions:
        yield from ("", executed.text, *_instruction(executed, lanes))
    if snapshot.omitted:
        yield from ("", f"  and {snapshot.omitted:,} more; choose with --match, or raise --limit")
    if snapshot.lds:
        yield from ("", *_lds(snapshot.lds))


def _instruction(executed: Executed, lanes: range | None) -> Iterator[str]:
    if executed.exec.strip("f") and not executed.text.startswith("s_"):
        yield f"  exec is {executed.exec}"
    if executed.matrices:
        yield from _matrices(executed.matrices, [each.name for each in executed.operands], lanes)
        return
    for operand in executed.operands:
        if operand.access == "read":
            yield from _lanes(f"{operand.name} read, {operand.format}", operand.lanes, lanes)
    for access in executed.accesses:
        yield from _access(access, lanes)
    for operand in executed.operands:
        if operand.access == "written":
            yield from _lanes(f"{operand.name} written, {operand.format}", operand.lanes, lanes)


def _access(access: Access, lanes: range | None) -> Iterator[str]:
    verb = {"read": "reads", "write": "writes", "atomic": "updates"}[access.direction]
    offsets: Matrix = [["-" if offset is None else offset] for offset in access.offsets]
    is_scalar = access.offsets[1:].count(None) == len(offsets) - 1 and access.offsets[0] is not None
    title = f"{verb} {access.bytes} bytes of {access.memory}, at offset"
    return _lanes(title, offsets[:1] if is_scalar else offsets, lanes)


def _lanes(title: str, values: Matrix, lanes: range | None) -> Iterator[str]:
    if all(each == values[0] for each in values):
        every = " in every lane" if len(values) > 1 else ""
        yield f"  {title}: {' '.join(map(_text, values[0]))}{every}"
        return
    yield f"  {title}:"
    chosen = range(len(values))[slice(lanes.start, lanes.stop) if lanes else slice(None)]
    cells = _aligned([values[lane] for lane in chosen])
    gap = "  " if len(values[0]) == 1 else " | "
    across = 1 << max((WIDTH // (len(cells[0]) + len(gap))).bit_length() - 1, 0) if cells else 1
    for first in range(0, len(cells), across):
        yield f"    {chosen[first]:2}: {gap.join(cells[first : first + across])}"


def _matrices(matrices: Matrices, names: list[str], lanes: range | None) -> Iterator[str]:
    """Lanes choose rows, and of A and B the parts of K, as an instruction spreads them."""
    edge, depth = len(matrices.a), len(matrices.a[0])
    rows = sorted({lane % edge for lane in lanes[:edge]}) if lanes else range(edge)
    factors = ("A", matrices.a, matrices.a_scales), ("B", matrices.b, matrices.b_scales)
    for (title, values, scales), name in zip(factors, names, strict=False):
        for block, start in enumerate(range(0, depth, BLOCK)):
            if lanes and scales and not lanes.start // edge <= block <= (lanes.stop - 1) // edge:
                continue
            stop = min(start + BLOCK, depth)
            yield f"  {title}[:, {start}:{stop}] in {name}{', scale first' if scales else ''}:"
            cells = _aligned([values[row][start:stop] for row in rows])
            for row, text in zip(rows, cells, strict=True):
                yield f"    {row:2}: {f'2^{scales[row][block]:<4}' if scales else ''}{text}"
    for title, values in (("C", matrices.c), (f"D = C + A × Bᵀ in {names[-1]}", matrices.d)):
        if all(value == 0 for row in values for value in row):
            yield f"  {title}: all 0"
            continue
        yield f"  {title}:"
        cells = _aligned([values[row] for row in rows])
        yield from (f"    {row:2}: {text}" for row, text in zip(rows, cells, strict=True))


def _lds(lds: Lds) -> Iterator[str]:
    yield f"LDS[{lds.start}:{lds.start + lds.bytes}] of {lds.size:,} bytes, {lds.format}"
    if not lds.values:
        return
    across = len(lds.values) * LDS_ROW // lds.bytes
    rows = [lds.values[first : first + across] for first in range(0, len(lds.values), across)]
    offset = lds.start
    for text, alike in itertools.groupby(_aligned(rows)):
        count = len(list(alike))
        yield f"  {offset:6}: {text}" + (f"  ({count} rows)" if count > 1 else "")
        offset += count * LDS_ROW


def _aligned(rows: Sequence[Sequence[Number]]) -> list[str]:
    texts = [list(map(_text, row)) for row in rows]
    width = max((len(text) for row in texts for text in row), default=0)
    return [" ".join(text.rjust(width) for text in row) for row in texts]


def _text(value: Number) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
