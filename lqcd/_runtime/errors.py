"""The exceptions of lqcd. Wrong arguments raise ValueError or TypeError instead."""

import pickle
from typing import Any


class Error(Exception):
    """The base of lqcd's own exceptions."""


class ConvergenceError(Error):
    """An iteration stopped short of its tolerance. `solution` holds what it had reached."""

    def __init__(self, message: str, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution

    # A pool of workers hangs on an error that does not unpickle, so the error gets through whatever becomes
    # of its solution. One on a split lattice, for example, cannot be pickled.
    def __reduce__(self) -> tuple[Any, ...]:
        state: dict[str, Any] = vars(self) | {"solution": None}
        try:
            state["pickled_solution"] = pickle.dumps(self.solution, protocol=5)
        except Exception as error:
            state["__notes__"] = [*state.get("__notes__", []), f"Its solution could not be pickled: {error}"]
        return type(self), self.args, state

    def __setstate__(self, state: dict[str, Any] | None) -> None:
        vars(self).update(state or {})
        if pickled := vars(self).pop("pickled_solution", None):
            try:
                self.solution = pickle.loads(pickled)
            except Exception as error:
                self.add_note(f"Its solution could not be unpickled: {error}")


class SingularError(Error):
    """A term that must be inverted has no inverse."""


class FileFormatError(Error):
    """A file is damaged, or is not what it was read as."""


class ChecksumError(FileFormatError):
    """A file's data disagree with its checksum or its stored plaquette."""


class DeviceError(Error):
    """A GPU, its driver or the kernel compiler is missing or has failed."""
