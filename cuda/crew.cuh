/* Crews on a GPU: the rows of a block, with a room in shared memory for each site. See site/crew.h. */
#pragma once

extern __shared__ uint4 crew_rooms[];

#define CREW_ROOM(type, name, most) type *const name = (type *)((char *)crew_rooms + threadIdx.x * CREW_BYTES)
#define IN_SEQUENCE(i, count) _Pragma("unroll 12") for (int i = 0; i < (count); i++)

SITE_FN int crew_member() { return threadIdx.y; }

/* Crews that have no site have left the kernel, and are not waited for. */
SITE_FN void crew_meets() { __syncthreads(); }
