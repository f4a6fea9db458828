/* NCCL as a transport. Python opens the library and introduces the ranks: see lqcd/_runtime/nccl.py. */
#pragma once

#include "core/transport.h"

/* The little of NCCL's interface that runs for each exchange. A result of 0 is success. */
typedef struct {
    void *communicator; /* NULL once it has been destroyed */
    int rank;
    int ranks_for_a_tree; /* from so many on, small things are collected by an all-reduce */
    int (*group_start)(void);
    int (*group_end)(void);
    int (*send)(const void *data, size_t count, int type, int peer, void *communicator, void *stream);
    int (*receive)(void *data, size_t count, int type, int peer, void *communicator, void *stream);
    int (*all_gather)(const void *own, void *all, size_t count, int type, void *communicator, void *stream);
    int (*all_reduce)(const void *data, void *result, size_t count, int type, int operation,
                      void *communicator, void *stream);
    const char *(*error_text)(int result);
} lqcd_nccl;

/* Makes the transport a queued one, whose messages go through `nccl`. That must outlive it. */
void lqcd_use_nccl(lqcd_transport *transport, const lqcd_nccl *nccl);
