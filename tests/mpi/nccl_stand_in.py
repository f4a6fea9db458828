"""NCCL's interface over MPI, for ranks on CPUs. As in NCCL, messages have no tags and go at a group's end."""

import ctypes
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from mpi4py import MPI

from lqcd._runtime import nccl, transports

SUCCESS, INVALID_ARGUMENT = 0, 4
KEY = bytes(range(128))
FAILURE = ctypes.create_string_buffer(b"invalid argument")
Message = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_int, c_int, c_void_p, c_void_p)
Gathering = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_int, c_void_p, c_void_p)
Reduction = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_int, c_int, c_void_p, c_void_p)


def memory(address, size):
    return [MPI.buffer.fromaddress(address, size), MPI.BYTE]


class Library:
    def __init__(self, comm):
        self.comm, self.group = comm.Dup(), []
        self.exchanges = self.gatherings = self.reductions = 0
        self.ncclGroupStart = ctypes.CFUNCTYPE(c_int)(lambda: SUCCESS)
        self.ncclGroupEnd = ctypes.CFUNCTYPE(c_int)(self._end_group)
        self.ncclSend, self.ncclRecv = (
            Message(self._queuing(post)) for post in (self.comm.Isend, self.comm.Irecv)
        )
        self.ncclAllGather = Gathering(self._gather)
        self.ncclAllReduce = Reduction(self._reduce)
        text = ctypes.CFUNCTYPE(c_void_p, c_int)(lambda result: ctypes.addressof(FAILURE))
        self.ncclGetErrorString = ctypes.cast(text, ctypes.CFUNCTYPE(c_char_p, c_int))

    def _queuing(self, post):
        def queue(address, size, kind, peer, communicator, stream):
            if not communicator:
                return INVALID_ARGUMENT
            self.group.append(lambda: post(memory(address, size), peer, 0))
            return SUCCESS

        return queue

    def _end_group(self):
        self.exchanges += 1
        MPI.Request.Waitall([post() for post in self.group])
        self.group.clear()
        return SUCCESS

    def on_gathering(self):
        """For a test to replace."""

    def _gather(self, own, everyones, size, kind, communicator, stream):
        self.gatherings += 1
        self.on_gathering()
        self.comm.Allgather(memory(own, size), memory(everyones, size * self.comm.size))
        return SUCCESS

    def _reduce(self, data, result, size, kind, operation, communicator, stream):
        """Only the sum of signed bytes, in place."""
        if data != result or kind or operation:
            return INVALID_ARGUMENT
        self.reductions += 1
        self.comm.Allreduce(MPI.IN_PLACE, [MPI.buffer.fromaddress(result, size), MPI.INT8_T])
        return SUCCESS

    def ncclGetVersion(self, code):
        code._obj.value = 22809

    def ncclGetUniqueId(self, key):
        key._obj.bytes[:] = KEY

    def ncclCommInitRank(self, handle, ranks, key, rank):
        handle._obj.value = 1
        return (bytes(key), ranks, rank) != (KEY, self.comm.size, self.comm.rank)

    def ncclCommGetAsyncError(self, handle, state):
        state._obj.value = SUCCESS

    def ncclCommDestroy(self, handle):
        return SUCCESS


def install(comm=MPI.COMM_WORLD):
    """From now on each rank seems to have a GPU of its own, and NCCL."""
    library = Library(comm)
    nccl._library = lambda: library
    transports._gpu_identity = lambda device: comm.rank
    return library
