"""The errors that HIP's calls return, under the numbers of `hipError_t`."""

import enum


class Status(enum.IntEnum):
    INVALID_VALUE = 1
    INVALID_SYMBOL = 13
    INVALID_DEVICE_FUNCTION = 98
    INVALID_IMAGE = 200
    NO_BINARY_FOR_GPU = 209
    FILE_NOT_FOUND = 301
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    NOT_FOUND = 500
    CAPTURE_UNSUPPORTED = 900
    UNKNOWN = 999


class HipError(RuntimeError):
    """A call that HIP refuses. C gets the status, and Python the exception, as from torch."""

    def __init__(self, status: Status, message: str = "") -> None:
        super().__init__(f"HIP error: {message or status.name.lower().replace('_', ' ')}")
        self.status = status
