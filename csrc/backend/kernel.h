/* How a kernel describes itself. Below its site function stands one line,
 *
 *     KERNEL(name, TRAITS(.flops = 96), OUT(out, SPINORS), IN(x, SPINORS, OPTIONAL), NUMBER(a))
 *
 * which lists the members of `name_args`, with what each field may hold. From it come the CPU loops, the
 * CUDA entry point, the checked Python call, and the bytes that a profile reports. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "backend/types.h"

typedef enum {
    LQCD_END,
    LQCD_IN,       /* an lqcd_view that is read */
    LQCD_LINKS,    /* read on both parities, whichever is launched */
    LQCD_STENCIL,  /* read up to the trait `depth` away: it gets ghost zones */
    LQCD_OUT,      /* written */
    LQCD_INOUT,    /* read and written */
    LQCD_NUMBER,   /* a double, an lqcd_complex, or an array of doubles */
    LQCD_INTEGER,  /* an lqcd_int, or an array of them */
    LQCD_CONSTANT, /* an int that the GPU compiles in */
    LQCD_EDGES,    /* an lqcd_edges; from Python, the four boundary phases */
    LQCD_TABLE,    /* a pointer to device memory; from Python, an address or an array to upload */
} lqcd_member_kind;

typedef struct {
    const char *name;
    lqcd_member_kind kind;
    unsigned offset, size;
    lqcd_bits sizes;   /* a bit for each record that a field may have, or 0: see ANY_SIZE */
    int items;         /* the fewest that a field has; by default one for each of the launch's, or just one */
    bool optional;     /* the field may be absent */
    bool keeps_ghosts; /* for later launches, until the field is written */
    bool crews_read_it; /* a constant that is not compiled in where only latency counts */
} lqcd_member;

#define LQCD_MEMBER(kind, name, ...)                                                                         \
    {                                                                                                        \
#name, kind, offsetof(args, name), sizeof(((args *)0)->name), __VA_ARGS__                            \
    }
#define IN(name, ...) LQCD_MEMBER(LQCD_IN, name, __VA_ARGS__)
#define LINKS(name) LQCD_MEMBER(LQCD_LINKS, name, GAUGE_LINKS)
#define STENCIL(name, ...) LQCD_MEMBER(LQCD_STENCIL, name, __VA_ARGS__)
#define OUT(name, ...) LQCD_MEMBER(LQCD_OUT, name, __VA_ARGS__)
#define INOUT(name, ...) LQCD_MEMBER(LQCD_INOUT, name, __VA_ARGS__)
#define NUMBER(name) LQCD_MEMBER(LQCD_NUMBER, name)
#define INTEGER(name) LQCD_MEMBER(LQCD_INTEGER, name)
#define CONSTANT(name) LQCD_MEMBER(LQCD_CONSTANT, name)
#define CONSTANT_EXCEPT_IN_CREWS(name) LQCD_MEMBER(LQCD_CONSTANT, name, .crews_read_it = true)
#define EDGES(name) LQCD_MEMBER(LQCD_EDGES, name)
#define TABLE(name) LQCD_MEMBER(LQCD_TABLE, name)

/* What a field holds at a site. */
#define LQCD_SIZE_BIT(reals) (1ULL << (reals) / 2)
#define REALS(count) .sizes = LQCD_SIZE_BIT(count)
#define SCALARS REALS(2)
#define SPINORS REALS(24)
#define MATRICES REALS(18) | LQCD_SIZE_BIT(12) | LQCD_SIZE_BIT(10) | LQCD_SIZE_BIT(8)
#define GAUGE_LINKS MATRICES, ITEMS(4), .keeps_ghosts = true
#define CLOVER_BLOCKS REALS(36) | LQCD_SIZE_BIT(28), ITEMS(2)
#define ANY_SIZE .sizes = 0 /* but the same for all such members of the kernel */
#define ITEMS(count) .items = (count)
#define OPTIONAL .optional = true

#define TRAITS(...)                                                                                          \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
    }

typedef struct {
    int flops;         /* for one site of one item */
    int sums;          /* numbers that the site function leaves in `sums`, added up for each item */
    int depth;         /* how many sites away, along each direction, it reads its STENCIL members */
    bool only_from_c;  /* the line leaves out members that C code fills in, so Python cannot launch it */
    bool maxima;       /* take their maxima, which start at 0, in place of sums */
    bool in_double;    /* double arithmetic, even if no field is double */
    bool ranged;       /* runs over a range of x.index, not over the sites */
    bool tuned;        /* reads neighbours, so that launch shape and site order matter */
    bool fixed_extent; /* on a large lattice, the GPU compiles the extents in */
    bool items_apart;  /* they share too few loads to gain by sharing the CPU's pass over the sites */
    int registers;     /* a GPU thread's limit, or 0 */
} lqcd_traits;

enum { LQCD_SCALAR, LQCD_BASELINE, LQCD_AVX2, LQCD_AVX512, LQCD_BUILDS };

/* Runs indices [first, last) of the frame; adds to sums[item][sum] unless that is NULL. */
typedef void lqcd_cpu_loop(const void *args, const lqcd_frame *frame, int first, int last, double *sums);

typedef struct lqcd_kernel {
    const char *name, *family;
    lqcd_traits traits;
    size_t args_size;
    bool lanewise;                        /* scalar and double, one lane at a time */
    lqcd_cpu_loop *loops[LQCD_BUILDS][2]; /* double, then float */
    const lqcd_member *members;
    lqcd_bits name_hash;
    struct lqcd_kernel *next;
} lqcd_kernel;

enum { LQCD_MAX_ARGS_SIZE = 1024, LQCD_MAX_MEMBERS = 24 };

/* Each kernel enrols itself as the library loads; the list never changes afterwards. */
void lqcd_enrol(lqcd_kernel *kernel, const lqcd_member *members);
const lqcd_kernel *lqcd_kernels(void);

static inline bool lqcd_is_field(const lqcd_member *member) { return member->kind <= LQCD_INOUT; }

static inline bool lqcd_is_written(const lqcd_member *member)
{
    return member->kind == LQCD_OUT || member->kind == LQCD_INOUT;
}

static inline const lqcd_view *lqcd_view_in(const void *args, const lqcd_member *member)
{
    return (const lqcd_view *)((const char *)args + member->offset);
}

static inline int lqcd_constant_in(const void *args, const lqcd_member *member)
{
    return *(const int *)((const char *)args + member->offset);
}

static inline lqcd_bits lqcd_mix(lqcd_bits hash, lqcd_bits value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}
