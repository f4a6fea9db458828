/* The plans that a transport keeps, and their buffers. */
#pragma once

#include "core/transport.h"

static inline size_t lqcd_bytes_of_faces(const size_t each[4])
{
    return 2 * (each[0] + each[1] + each[2] + each[3]);
}

/* The plan for so many bytes across each face, made on first use. It holds until the next call. */
lqcd_status lqcd_plan_for(const lqcd_plan **plan, lqcd_transport *transport, const size_t bytes[4]);

/* Drops all plans, and gives their buffers back. */
void lqcd_forget_plans(lqcd_transport *transport);
