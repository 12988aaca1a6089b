"""Runs recorded launches on whichever hipsmith is on the path, so both releases get the same work.

It reads a request from each line of stdin, and answers each with a line of JSON.
"""

import json
import pickle
import sys
import time
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from hipsmith.emulator import Launch, Memory, Program
from hipsmith.sanitizer import Sanitizer
from hipsmith.target import MI355X
from hipsmith.toolchain import assemble

PAGE = 4096
GAP = 4 << 20  # around each allocation, as on the emulator back end

memory = Memory()
programs = {}


def program_of(recording):
    listing, lowered_ir = recording["listing"], recording["lowered_ir"]
    if listing not in programs:
        code = replace(assemble(listing, target=MI355X), lowered_ir=lowered_ir, compiled=True)
        programs[listing] = Program(code, memory)
    return programs[listing]


def restore(recording):
    """The launch, with its allocations at new addresses."""
    moves = []
    for address, content, undefined, read_only in recording["allocations"]:
        pages = np.empty(content.size + 2 * GAP, np.uint8)
        copy = pages[GAP - pages.ctypes.data % PAGE :][: content.size]
        copy[:] = content
        allocation = memory.add(copy.ctypes.data, copy.size, "a tensor")
        allocation.owner, allocation.read_only = copy, read_only
        allocation.undefined = None if undefined is None else undefined.copy()
        moves.append((address, allocation))

    def moved(word):
        value = int.from_bytes(word, "little")
        for old, new in moves:
            if old <= value <= old + new.size:
                return (value - old + new.address).to_bytes(8, "little")
        return word

    arguments = [
        b"".join(moved(each[at : at + 8]) for at in range(0, len(each), 8))
        for each in recording["arguments"]
    ]
    kernel = program_of(recording).kernels[recording["kernel"]]
    launch = Launch(kernel, recording["grid"], recording["block"], arguments, recording["lds"])
    return launch, [allocation for _, allocation in moves]


def replay(path, sanitize, threads):
    answer = {"instructions": 0, "cpu": 0.0, "wall": 0.0, "findings": [], "memory": 0}
    for recording in pickle.loads(Path(path).read_bytes()):
        launch, allocations = restore(recording)
        if sanitize:  # the static checks are made once for each kernel, and are not timed
            sanitizer = Sanitizer()
            sanitizer.begin(launch)
            sanitizer.end(launch, [])
        cpu, wall = time.process_time(), time.perf_counter()
        execution = launch.run([Sanitizer()] if sanitize else [], threads)
        answer["cpu"] += time.process_time() - cpu
        answer["wall"] += time.perf_counter() - wall
        assert execution.completed, execution.faults
        answer["instructions"] += execution.instructions
        answer["findings"] += [(f.kind, f.message, f.workgroup, f.count) for f in execution.faults]
        for allocation in allocations:
            answer["memory"] = zlib.crc32(allocation.owner, answer["memory"])
            memory.remove(allocation)
    return answer


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(replay(**json.loads(line))), flush=True)
