"""How large a file can be on a board whose jobs run on GitHub.

Such a job travels in one input of a workflow: all its files as JSON, compressed, in base64.
"""

import json
import zlib

_WORKFLOW_CHARACTERS = 65_535
_OTHER_CHARACTERS = 800  # the job's settings, and the workflow's other inputs
_ON_MODAL = ("t4", "l4", "l4x4", "a100", "h100", "b200")  # which takes a job of any size


def runs_on_github(gpu: str) -> bool:
    return gpu.lower() not in _ON_MODAL


def compressed_size(part_of_job: object) -> int:
    return len(zlib.compress(json.dumps(part_of_job).encode()))


def room_beside(task: object) -> int:
    """The compressed bytes that a task's own files and cases leave for a submission."""
    return (_WORKFLOW_CHARACTERS - _OTHER_CHARACTERS) * 3 // 4 - compressed_size(task)
