"""The errors that popcorn-cli ends with when no result arrives, each in plain words."""

import re
from dataclasses import dataclass, field

from hipsmith.errors import CannotJudgeError, SubmissionError, UsageError
from hipsmith.results.record import Finding

_FILE, _SETUP, _NO_VERDICT = (
    error.exit_code for error in (SubmissionError, UsageError, CannotJudgeError)
)

# Kind, what its message holds, whose fault it is, and what it means. The first match counts.
_KINDS = (
    ("rate-limit", r"rate limit exceeded", _NO_VERDICT, "the hourly limit is used up"),
    ("paused", r"not accepting", _NO_VERDICT, "the server is not taking submissions now"),
    (
        "server-fault",
        r"is unavailable|try again later|please resubmit|shutting down|worker crashed"
        r"|did not complete all",
        _NO_VERDICT,
        "the server could not finish the job; submit it again",
    ),
    ("kernelguard", r"kernelguard|submission \d+ hacked", _FILE, "KernelGuard rejected the file"),
    ("banned-word", r"another stream", _FILE, "the file holds the banned word `stream`"),
    (
        "secret-failed",
        r"secret (?:leaderboard )?validation",
        _FILE,
        "the secret run failed, so there is no score",
    ),
    ("timeout", r"submission \d+ timed_out", _FILE, "the job ran out of time"),
    (
        "run-failed",
        r"ranked validation failed|without a leaderboard score",
        _FILE,
        "the public run failed, so there is no score",
    ),
    # Any other text that a job ends with is that of an exception in the server's own code.
    ("server-fault", r"submission \d+(?: failed)?:", _NO_VERDICT, "the server failed at the job"),
    ("deadline", r"deadline to submit|deadline.*passed", _SETUP, "the leaderboard is closed"),
    ("no-access", r"do not have access|banned", _SETUP, "the leaderboard is closed to you"),
    (
        "no-login",
        r"invalid or unauthorized|\bregister\b|cli_id|config file|\.popcorn\.yaml",
        _SETUP,
        "popcorn-cli is not logged in; run `popcorn-cli register discord` or `register github`",
    ),
    (
        "no-leaderboard",
        r"leaderboard.*does not exist|is not supported for",
        _SETUP,
        "the server does not know the name or the gpu in leaderboard.yaml",
    ),
    (
        "rejected",
        r"empty file|too large|utf-8|non-rude|provide a python|!popcorn|doesn't match",
        _FILE,
        "the server refused the file",
    ),
    ("client", r"", _NO_VERDICT, "popcorn-cli got no result"),
)
_SHOWN_LINES = 10


@dataclass(frozen=True)
class Refusal:
    kind: str
    meaning: str
    detail: str  # in the client's words
    exit_code: int  # 1 only if the file is at fault
    retry_after_s: int | None = None
    rules: list[str] = field(default_factory=list)  # KernelGuard's

    @property
    def finding(self) -> Finding:
        when = ""
        if self.retry_after_s is not None:
            when = "; retry in {} min {} s".format(*divmod(self.retry_after_s, 60))
        return Finding(self.kind, "error", f"{self.meaning}{when}\n{self.detail}")


def find_refusal(lines: list[str]) -> Refusal | None:
    for index in reversed(range(len(lines))):
        if lines[index].lstrip().startswith("Application error:"):
            text = "\n".join(lines[index : index + _SHOWN_LINES])
            return classify(text.partition(":")[2].strip())
    return None


def classify(detail: str) -> Refusal:
    words = " ".join(detail.split())  # a terminal may have wrapped it
    kind, _, exit_code, meaning = next(row for row in _KINDS if re.search(row[1], words.lower()))
    retry = re.search(r"Try again in ([0-9]{1,5})s", words)
    rules = re.search(r"Matched rules: ([\w, ]+)", words)
    return Refusal(
        kind,
        meaning,
        detail,
        exit_code,
        retry_after_s=int(retry[1]) if retry else None,
        rules=re.findall(r"\w+", rules[1]) if rules else [],
    )
