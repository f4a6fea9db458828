"""Commands under mpiexec: all ranks work, and the first one speaks."""

import argparse
import os
from typing import Any, TextIO


def _from_launcher(*names: str) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), 0)


def world() -> Any:
    """MPI's world if mpiexec or srun started several ranks, or else None."""
    if _from_launcher("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS") < 2:
        return None
    try:
        from mpi4py import MPI
    except ImportError:
        raise ValueError("several ranks need mpi4py; pip install 'lqcd[mpi]' brings it") from None
    return MPI.COMM_WORLD


def say(text: str = "", file: TextIO | None = None) -> None:
    if _from_launcher("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID") == 0:
        print(text, file=file, flush=True)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or auto (default: a GPU if any)")
