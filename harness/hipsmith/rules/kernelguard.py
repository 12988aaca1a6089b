"""KernelGuard, the server's check for cheating, run as the server runs it."""

import json
import re
import subprocess
import sys

from hipsmith.errors import CannotJudgeError

TIME_LIMIT = 15  # seconds

# Its time grows with the square of a line's length, so embedded data is cut to its beginning:
# a word, base64, escaped bytes, a table of numbers, blank space.
_DATA = [
    re.compile(rf"((?:{item}){{256}})(?:{item})++")
    for item in (r"\\x[0-9a-fA-F]{2}|[\w+/]", r"(?<![\w.])-?\d[\w.]*+,\s*+", r"[ \t]")
]


def objection(text: str, profile: str) -> str | None:
    """Why KernelGuard would filter this file, if it would."""
    for pattern in _DATA:
        text = pattern.sub(r"\1", text)
    command = [sys.executable, "-PXutf8", "-m", "kernelguard", "--profile", profile, "--api-mode"]
    try:
        done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=TIME_LIMIT)
        verdict = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        raise CannotJudgeError(f"it needs more than {TIME_LIMIT} s for this file") from None
    except ValueError:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CannotJudgeError(f"it failed with {cause or done.returncode}") from None
    if not verdict["should_filter"]:
        return None
    evidence = "".join(f"\n{m['pattern']}: {m['evidence']}" for m in verdict["matched_patterns"])
    return f"KernelGuard takes this for cheating ({verdict['filter_reason']}){evidence}"
