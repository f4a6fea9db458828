/* How ranks talk: what the core asks of MPI or NCCL. Each function is collective. Those that are given
 * the device's memory are called between its `enter` and `leave`. */
#pragma once

#include "core/pool.h"

enum { LQCD_MAX_PLANS = 32 };

/* `sent` goes to the rank `to`, and as much arrives from the rank `from`. */
typedef struct {
    int mu, to, from, tag;
    char *sent, *received;
    size_t bytes;
} lqcd_message;

/* The messages of one kind of exchange, which every later exchange of that kind repeats. */
typedef struct {
    size_t bytes[4]; /* across each of a direction's two faces */
    int number;      /* below LQCD_MAX_PLANS; a new plan may take an old one's */
    int count;
    lqcd_message messages[8];
} lqcd_plan;

/* What the core shares with the owner of the communicator, who may use it at any time. */
typedef struct {
    volatile lqcd_int steps; /* counts collective work, to tell whether a rank has left too early */
    volatile lqcd_int stop;  /* this rank has been interrupted */
} lqcd_signals;

typedef struct lqcd_transport lqcd_transport;
struct lqcd_transport {
    void *owner;
    const void *library;
    lqcd_device *device;
    lqcd_signals *signals;
    int ranks, neighbors[4][2]; /* behind and ahead */
    lqcd_space space;           /* where its messages must lie */
    bool queued;                /* the device does its work, in order, and the host never waits for it */

    /* Of the directions in the bit mask. If `queued`, this is the whole exchange, on that queue. */
    lqcd_status (*start)(lqcd_transport *, const lqcd_plan *, int directions, void *queue);

    /* Lays every rank's `own` end to end, in the order of ranks. Both are on the host unless `queued`. */
    lqcd_status (*collect)(lqcd_transport *, void *all, const void *own, size_t bytes);

    /* Only if not `queued`. */
    lqcd_status (*prepare)(lqcd_transport *, const lqcd_plan *);
    lqcd_status (*wait)(lqcd_transport *, bool for_sends); /* or else for the messages that arrive */
    lqcd_status (*sum)(lqcd_transport *, double *values, int count); /* on the host */

    /* Only if `queued`. */
    lqcd_status (*stop)(lqcd_transport *); /* all have seen that a rank wants to; fails with its reason */

    /* The core's. All plans share one pair of buffers, as large as the largest needs. */
    lqcd_buffer *sent, *received;
    lqcd_plan plans[LQCD_MAX_PLANS];
    unsigned plans_made;
};
