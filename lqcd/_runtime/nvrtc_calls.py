"""The calls of NVRTC's C interface.

This file also runs as a program, which compiles what another process sends it. So that it starts quickly, it
imports nothing of lqcd.
"""

import contextlib
import ctypes
import pickle
import sys
from pathlib import Path
from typing import Any, NamedTuple


class NvrtcError(Exception):
    pass


class Request(NamedTuple):
    source: bytes
    headers: list[tuple[bytes, bytes]]  # each name and text
    options: list[bytes]


def _strings(texts: list[bytes]) -> Any:
    return (ctypes.c_char_p * len(texts))(*texts)


class Library:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            for builtins in path.parent.glob("libnvrtc-builtins.so.*"):  # NVRTC asks for it by name alone
                ctypes.CDLL(str(builtins.absolute()))
            self._functions = ctypes.CDLL(str(path))
        except OSError as error:
            raise NvrtcError(f"the kernel compiler NVRTC cannot be loaded from {path}: {error}") from None
        if not hasattr(self._functions, "nvrtcVersion"):
            raise NvrtcError(f"{path} is not the kernel compiler NVRTC")
        self._functions.nvrtcGetErrorString.restype = ctypes.c_char_p

    def _call(self, name: str, *arguments: Any) -> None:
        result = getattr(self._functions, f"nvrtc{name}")(*arguments)
        if result:
            raise NvrtcError(f"nvrtc{name} failed: {self._functions.nvrtcGetErrorString(result).decode()}")

    def _fetch(self, program: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._call(f"Get{what}Size", program, ctypes.byref(size))
        result = ctypes.create_string_buffer(size.value)
        self._call(f"Get{what}", program, result)
        return result.raw

    def version(self) -> tuple[int, int]:
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._call("Version", ctypes.byref(major), ctypes.byref(minor))
        return major.value, minor.value

    def architectures(self) -> list[int]:
        count = ctypes.c_int()
        self._call("GetNumSupportedArchs", ctypes.byref(count))
        numbers = (ctypes.c_int * count.value)()
        self._call("GetSupportedArchs", numbers)
        return sorted(numbers)

    def machine_code(self, request: Request) -> bytes:
        names, texts = map(list, zip(*request.headers, strict=True))
        program = ctypes.c_void_p()
        arguments = request.source, b"kernel.cu", len(names), _strings(texts), _strings(names)
        self._call("CreateProgram", ctypes.byref(program), *arguments)
        try:
            self._call("CompileProgram", program, len(request.options), _strings(request.options))
            return self._fetch(program, "CUBIN")
        except NvrtcError as error:
            log = self._fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise NvrtcError(f"{error}\n{log}") from None
        finally:
            self._call("DestroyProgram", ctypes.byref(program))


def serve(library: Library) -> None:
    """Answers each pickled tuple of a Request with the machine code, or else with the text of the error."""
    with contextlib.suppress(EOFError):
        while True:
            answer: bytes | str
            try:
                answer = library.machine_code(Request(*pickle.load(sys.stdin.buffer)))
            except NvrtcError as error:
                answer = str(error)
            pickle.dump(answer, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(Library(Path(sys.argv[1])))
