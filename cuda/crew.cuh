/* Crews on a GPU: the rows of a block, with a room in shared memory for each site. See site/crew.h. */
#pragma once

extern __shared__ uint4 crew_rooms[];

#define CREW_ROOM(type, name, most) type *const name = (type *)((char *)crew_rooms + threadIdx.x * CREW_BYTES)
/* The same room as numbers, for crews whose warps take the same number at many sites. */
#define CREW_NUMBER(i) ((cplx *)crew_rooms)[(i)*LQCD_WARP + threadIdx.x]
#define IN_SEQUENCE(i, count) _Pragma("unroll 12") for (int i = 0; i < (count); i++)

SITE_FN int crew_member() { return threadIdx.y; }

/* Crews that have no site have left the kernel, and are not waited for. */
SITE_FN void crew_meets() { __syncthreads(); }

SITE_FN lqcd_view passing_through(lqcd_view field)
{
    field.streaming = true;
    return field;
}

/* A sector holds the pieces of two sites, so even and odd sites take turns. */
SITE_FN void ask_for_link(const lqcd_view *links, const site &x, int mu)
{
    const int words = links->reals *
                      (links->precision == LQCD_DOUBLE   ? 4
                       : links->precision == LQCD_SINGLE ? 2
                                                         : 1) /
                      2;
    char *tile = tile_of(*links, x, mu, words);
    UNROLLED (k, (words / 4 + 1) / 2) {
        const int piece = min(2 * k + (x.index & 1), words / 4 - 1);
        asm volatile("prefetch.global.L2 [%0];" ::"l"(piece_of<uint4>(tile, x, 4 * piece)));
    }
}
