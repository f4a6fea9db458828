"""Where a checkpoint's files are written before they count.

All that is in this subfolder is the checkpoint's own, so what a killed write leaves there can be removed
without touching anyone else's files. So can the files outside that are marked there as disposable.
"""

import errno
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

MARK = ".disposable"
ABANDONED = 24 * 3600  # seconds without a write, after which a temporary file has no writer


def _sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # which says that this file system has nothing to wait for
            raise
    finally:
        os.close(descriptor)


class Staging:
    """For the one process that holds the folder's lock."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / ".lqcd-saving"

    def begin(self, disposable: Iterable[str]) -> None:
        self.path.mkdir(exist_ok=True)
        for name in disposable:
            (self.path / f"{name}{MARK}").touch()

    def publish(self, names: Iterable[str]) -> None:
        """Moves whole files into the folder, for good."""
        for name in names:
            _sync(self.path / name)
            os.rename(self.path / name, self._folder / name)
        _sync(self._folder)

    def clear(self, needed: Collection[str]) -> None:
        """Removes the subfolder, and the disposable files that are not `needed`."""
        for mark in self.path.glob(f"*{MARK}"):
            if mark.stem not in needed:
                (self._folder / mark.stem).unlink(missing_ok=True)
            mark.unlink()
        shutil.rmtree(self.path, ignore_errors=True)  # NFS keeps a file that a dying rank has open.

    def remove_abandoned(self) -> None:
        """Version 1 had its temporary files in the folder itself, where a fresh one may be anyone's."""
        for path in self._folder.iterdir():
            if re.fullmatch(r"\.lqcd-[0-9a-f]{16}\.part", path.name):
                with suppress(OSError):
                    if time.time() - path.stat().st_mtime > ABANDONED:
                        path.unlink()
