"""What the core asks of Python for a GPU: machine code, and the launch shapes that tuning has chosen."""

import contextlib
import os
import threading
import time
import uuid
from collections import deque

from lqcd._runtime import kernel_cache, launcher, nvrtc
from lqcd._runtime.errors import DeviceError
from lqcd._runtime.forecast import Block, Forecast, common_jobs
from lqcd._runtime.kernel_cache import recall_shape, remember_shape
from lqcd._runtime.lattice import Lattice, on_cpu

__all__ = ["announce", "kernel_image", "recall_shape", "remember_shape"]

MOST_THREADS = 16
LONGEST_IDLING = 0.5  # seconds that a worker waits for another forecast, as its process is slow to start
LONGEST_JOB = 400  # kernels that are remembered of one process


class Compiler:
    """Gives a job each kernel that it asks for. While it waits, other cores compile the likely next ones."""

    def __init__(self, threads: int | None = None) -> None:
        self.forecast = Forecast()
        self._name, self.threads = uuid.uuid4().hex, threads
        self._cold_architecture: int | None = None  # until a kernel is missing, there is nothing to gain
        self._wanted: deque[tuple[str, int]] = deque()
        self._taken: set[tuple[str, int]] = set()
        self._workers: list[threading.Thread] = []

    def image(self, source: str, architecture: int, block: Block | None) -> bytes:
        image = kernel_cache.stored_image(source, architecture)
        self.forecast.note(source, block)
        self._taken.add((source, architecture))
        if image is None:
            if self._cold_architecture is None:
                self.forecast.learn([*common_jobs(), *kernel_cache.recent_jobs()])
            self._cold_architecture = architecture
        self._compile_ahead()
        return image or kernel_cache.module_image(source, architecture)

    def announce(self, work: str) -> None:
        if self.forecast.note_landmark(work):
            self._compile_ahead()

    def _compile_ahead(self) -> None:
        if (architecture := self._cold_architecture) is not None:
            if sources := self.forecast.next_sources():  # an unknown kernel leaves the last forecast standing
                self._wanted = deque((source, architecture) for source in sources)
            self._start_workers()
            kernel_cache.remember_job(self._name, self.forecast.so_far[-LONGEST_JOB:])

    def _start_workers(self) -> None:
        if self.threads is None:
            share = launcher.cores_in_node() // launcher.ranks_in_node()
            self.threads = min(share, len(os.sched_getaffinity(0)), MOST_THREADS) - 1
        self._workers = [worker for worker in self._workers if worker.is_alive()]
        for _ in range(min(self.threads - len(self._workers), len(self._wanted))):
            worker = threading.Thread(target=self._work, name="lqcd compiler")
            worker.start()
            self._workers.append(worker)

    def _work(self) -> None:
        """Once the program has ended, this only finishes the kernel in hand."""
        with contextlib.closing(nvrtc.OtherProcess()) as process:
            last_busy = time.monotonic()
            while threading.main_thread().is_alive() and time.monotonic() - last_busy < LONGEST_IDLING:
                try:
                    wanted = self._wanted.popleft()
                except IndexError:
                    time.sleep(0.01)
                    continue
                if wanted not in self._taken:
                    self._taken.add(wanted)
                    with contextlib.suppress(DeviceError):  # a forecast may name what no longer compiles
                        kernel_cache.compile_unless_claimed(*wanted, process)
                last_busy = time.monotonic()

    def wait(self) -> None:
        """Until all that was forecast is compiled."""
        for worker in self._workers:
            worker.join()


compiler = Compiler()
kernel_image = compiler.image


def announce(lattice: Lattice, work: str) -> None:
    """Tells the forecast what is coming. The words should differ just where the kernels do."""
    if not on_cpu(lattice):
        compiler.announce(work)
