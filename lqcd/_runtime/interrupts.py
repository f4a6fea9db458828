"""Holds Ctrl-C back, so that the ranks of a communicator can all raise it at the same global sum."""

import signal
import threading
from types import FrameType
from typing import Any


class HeldInterrupt:
    """Until `release`, whatever the handler of SIGINT raises is kept instead, and `signals.stop` is set."""

    def __init__(self, signals: Any) -> None:
        self._pending: BaseException | None = None
        self._signals = signals
        self._usual: Any = signal.getsignal(signal.SIGINT)
        self._replaces = threading.current_thread() is threading.main_thread() and callable(self._usual)
        if self._replaces:
            signal.signal(signal.SIGINT, self._keep)

    def _keep(self, number: int, frame: FrameType | None) -> None:
        try:
            self._usual(number, frame)
        except BaseException as error:
            self._pending, self._signals.stop = error, True

    def take(self) -> BaseException | None:
        """What has been kept since the last call."""
        error = self._pending
        if error is not None:
            self._pending, self._signals.stop = None, False
        return error

    def release(self) -> None:
        """Drops what is still kept: the work has ended, and the other ranks can no longer be told."""
        self.take()
        if self._replaces:
            signal.signal(signal.SIGINT, self._usual)
