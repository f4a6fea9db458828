"""What mpiexec or srun tells a process about its node, whichever communicator it goes on to use."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

# A rank's number within its node, and the ranks there. Slurm comes last, as the others run inside its jobs.
VARIABLES = (
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),  # Open MPI
    ("MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"),  # MVAPICH
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),  # MPICH and Intel MPI
    ("PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),  # HPE's PALS
    ("PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"),  # Cray's PMI
    ("SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
)


def _number(name: str) -> int | None:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else None


def rank_in_node() -> int | None:
    """None unless a known launcher started this process."""
    return next((rank for name, _ in VARIABLES if (rank := _number(name)) is not None), None)


def ranks_in_node() -> int:
    """1 unless a known launcher started this process."""
    counts = next((os.environ[name] for _, name in VARIABLES if name in os.environ), "")
    node = _number("SLURM_NODEID") or 0
    # Slurm lists all nodes: "4(x2),3" stands for 4, 4 and 3 ranks. The others give one number.
    runs = [(int(count), int(nodes or 1)) for count, nodes in re.findall(r"(\d+)(?:\(x(\d+)\))?", counts)]
    for count, nodes in runs:
        node -= nodes
        if node < 0 or len(runs) == 1:
            return max(count, 1)
    return 1


def _cores_when_unbound() -> int:
    """Unbinds the calling thread. The system still keeps it to the job's or container's cores."""
    os.sched_setaffinity(0, range(os.sysconf("SC_NPROCESSORS_CONF")))
    return len(os.sched_getaffinity(0))


def cores_in_node() -> int:
    """The cores that this job has on the node, however few of them this rank is bound to."""
    try:
        with ThreadPoolExecutor(1) as spare_thread:
            return spare_thread.submit(_cores_when_unbound).result()
    except (AttributeError, OSError):  # a system without bindings, or one that forbids changing them
        return os.cpu_count() or 1
