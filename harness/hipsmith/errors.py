"""The errors that end a command with a message and an exit code instead of a traceback."""


class HipsmithError(Exception):
    """Something a user can act on. The message names the cause."""

    exit_code: int

    def __init__(self, message: str, *, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.message}" if self.file else self.message


class SubmissionError(HipsmithError):
    """The submission is at fault: it would fail on the real machine too."""

    exit_code = 1
    kind = "compile"  # of the finding that reports it


class UsageError(HipsmithError):
    """A bad argument, recipe or configuration file."""

    exit_code = 2


class CannotJudgeError(HipsmithError):
    """An instruction, API or tool is missing here. Neither a pass nor the submission's failure."""

    exit_code = 3
