"""Python threads, OpenMP threads, forked children and Ctrl-C."""

import _thread
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import ACTIONS, make_links, needs_gpu, run_python

import lqcd
from lqcd import Dirac, SpinorField


@pytest.mark.parametrize("force_halo", ["", "t"])
def test_python_threads_share_links_and_operators(force_halo):
    lattice = lqcd.Lattice((4, 4, 4, 8), force_halo=force_halo)

    def work(D, seed):
        x = D.solve(SpinorField.gaussian(lattice, seed), sloppy=("single", "half")[seed % 2]).x
        lqcd.release_memory()
        return np.append(x.to_array(), D.U.plaquette())

    shared = Dirac(make_links(lattice), **ACTIONS["clover"])
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, [shared] * 8, range(8)))
    for seed, result in enumerate(together):
        assert np.array_equal(result, work(Dirac(make_links(lattice), **ACTIONS["clover"]), seed))


FORKING = """
import multiprocessing, zlib, lqcd

def fingerprint(device):
    try:
        U = lqcd.GaugeField.random(lqcd.Lattice((4, 8, 8, 8), device=device), 1, 0.3)
        x = lqcd.Dirac(U, kappa=0.1, csw=1).solve(lqcd.SpinorField.gaussian(U.lattice, 2), rtol=1e-4).x
    except lqcd.DeviceError as error:
        return error
    return zlib.crc32(x.to_array()), U.plaquette().total

print(fingerprint("{0}"))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(fingerprint, ["{0}", "cpu"]), sep="\\n")
"""


def test_a_forked_child_works_and_its_one_thread_gives_the_bits_of_three():
    printed = run_python(
        "-c", FORKING.format("cpu"), timeout=60, OMP_NUM_THREADS="3", OMP_WAIT_POLICY="passive"
    )
    parent, child, _ = printed.splitlines()
    assert parent == child and parent.startswith("(")


@needs_gpu
def test_a_forked_child_is_told_to_spawn_if_it_wants_the_gpu():
    parent, on_gpu, on_cpu = run_python("-c", FORKING.format("cuda")).splitlines()
    assert parent.startswith("(") and "spawn" in on_gpu and on_cpu.startswith("(")


def test_ctrl_c_stops_a_solve_within_a_second(U):
    hopeless, b, pressed = Dirac(U, kappa=0.5), SpinorField.gaussian(U.lattice, 0), []
    options = {"method": "gcr", "sloppy": None}
    with pytest.raises(lqcd.ConvergenceError):
        hopeless.solve(b, maxiter=40, **options)
    timer = threading.Timer(0.2, lambda: (pressed.append(time.process_time()), _thread.interrupt_main()))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            hopeless.solve(b, maxiter=10**8, **options)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, usual)
    assert time.process_time() - pressed[0] < 1
    assert Dirac(U, kappa=0.1).solve(b).residual <= 1e-10 and (hopeless @ b).norm2() > 0


FORKING_BESIDE_A_THREAD = """
import os, signal, threading, lqcd
from lqcd._runtime.fork_safe import cached_property

class Slow:
    def __init__(self, wait):
        self.wait = wait

    @cached_property
    def value(self):
        return self.wait()

U = lqcd.GaugeField.random(lqcd.Lattice((4, 4, 4, 4), device="cpu"), 1, 0.3)
b, inside, forked = lqcd.SpinorField.gaussian(U.lattice, 2), threading.Event(), threading.Event()
mg = lqcd.Multigrid(lqcd.Dirac(U, kappa=0.1), vectors=8)

def work(method="auto"):
    with lqcd.profile():
        lqcd.Dirac(U, kappa=0.1, csw=1).solve(b, rtol=0.1, method=method)

def hold_locks():
    with mg._lock:
        Slow(lambda: (inside.set(), forked.wait())).value

def keep_working():
    while not forked.is_set():
        work()

for target in (hold_locks, keep_working):
    threading.Thread(target=target).start()
inside.wait()
statuses = []
while len(statuses) < 10 and not any(statuses):
    if not (child := os.fork()):
        signal.alarm(30), Slow(work).value, work(mg), os._exit(0)
    statuses.append(os.waitpid(child, 0)[1])
forked.set()
print(*statuses)
"""


def test_a_child_forked_beside_working_threads_does_not_inherit_their_locks():
    printed = run_python("-c", FORKING_BESIDE_A_THREAD, OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive")
    assert printed.split() == ["0"] * 10


def test_the_library_takes_no_lock_that_a_fork_could_orphan():
    unsafe = re.compile(r"functools\.cached_property|import .*\bR?Lock\b|threading\.R?Lock")
    users = [
        path.name
        for path in Path(lqcd.__file__).parent.rglob("*.py")
        if unsafe.search(path.read_text(encoding="utf-8"))
    ]
    assert users == ["fork_safe.py"]
