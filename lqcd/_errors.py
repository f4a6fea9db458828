"""The exceptions of lqcd. Wrong arguments raise ValueError or TypeError instead."""

from typing import Any


class Error(Exception):
    """The base of lqcd's own exceptions."""


class ConvergenceError(Error):
    """An iteration stopped short of its tolerance. `solution` holds what it had reached."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution


class SingularError(Error):
    """A term that must be inverted has no inverse."""


class FileFormatError(Error):
    """A file is damaged, or is not what it was read as."""


class ChecksumError(FileFormatError):
    """A file's data disagree with its checksum or its stored plaquette."""


class DeviceError(Error):
    """A GPU, its driver or the kernel compiler is missing or has failed."""
