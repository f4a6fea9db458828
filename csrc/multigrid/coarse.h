/* Multigrid's coarse fields and matrices. `lattice` is the fine one, which knows the device and the ranks. */
#pragma once

#include "core/field.h"
#include "core/launch.h"
#include "site/coarse_args.h"

/* A coarse field with memory of its own. */
typedef struct {
    lqcd_coarse view;
    lqcd_buffer *buffer;
} lqcd_coarse_field;

lqcd_status lqcd_coarse_field_init(lqcd_coarse_field *field, const lqcd_lattice *lattice, int sites,
                                   int items, int length);
void lqcd_coarse_field_clear(lqcd_coarse_field *field);

static inline lqcd_coarse lqcd_coarse_sites(lqcd_coarse field, int first, int count)
{
    field.data += (size_t)first * 2 * field.plane;
    field.sites = count;
    return field;
}

/* Matrices, and the sites that they want from across the block's edge. For each split direction the halo
 * has `face_sizes` sites from behind, then as many from ahead; `faces` lists them as if the block were
 * periodic. */
typedef struct {
    lqcd_matrices matrices;
    const int *faces;
    int face_sizes[4];
} lqcd_stencil;

/* What a device wants `tile` to be. */
int lqcd_row_tile(const lqcd_lattice *lattice, int rows, bool chiral);

/* A multiple of a field. All zeros stand for none. */
typedef struct {
    double factor;
    lqcd_coarse field;
} lqcd_multiple;

/* out = y + stencil in, where y may lie in `out`. A doublet's flavours are one item to matrices of twice the
 * length. Collective if there is a halo. */
lqcd_status lqcd_coarse_multiply(const lqcd_lattice *lattice, lqcd_coarse out, lqcd_multiple y,
                                 const lqcd_stencil *stencil, lqcd_multiple in);

/* out = stencil in */
static inline lqcd_status lqcd_coarse_apply(const lqcd_lattice *lattice, lqcd_coarse out,
                                            const lqcd_stencil *stencil, lqcd_coarse in)
{
    return lqcd_coarse_multiply(lattice, out, (lqcd_multiple){0}, stencil, (lqcd_multiple){1, in});
}

/* Launches a kernel over `work.range` rows, of which a CPU takes `lanes` at a time. Sums are made global. */
lqcd_status lqcd_launch_on_rows(const lqcd_lattice *lattice, const lqcd_kernel *kernel, void *args, int lanes,
                                lqcd_work work);

/* The complex numbers in a field, and their size. */
static inline double lqcd_coarse_numbers(lqcd_coarse field)
{
    return (double)field.sites * field.items * field.length;
}

enum { LQCD_NUMBER_BYTES = 2 * sizeof(float) };

/* These launch the kernels of their names. Sums are made global, and `sums` must have just their count. */
lqcd_status lqcd_coarse_overlaps(const lqcd_lattice *lattice, coarse_basis_args args, const lqcd_sums *sums);
lqcd_status lqcd_coarse_combine(const lqcd_lattice *lattice, coarse_basis_args args, const lqcd_sums *sums);
lqcd_status lqcd_coarse_pack(const lqcd_lattice *lattice, coarse_pack_args args);
lqcd_status lqcd_coarse_local_term(const lqcd_lattice *lattice, coarse_local_term_args args);
lqcd_status lqcd_regroup(const lqcd_lattice *lattice, regroup_args args);

/* Between the ranks' parts of a coarse grid and the whole of it, in blocks of one site. `order` gives each
 * site of the whole its place in the parts, laid end to end. `own` gives this rank's their place in the
 * whole. */
typedef struct {
    lqcd_blocking order, own;
} lqcd_gathering;

/* Gives every rank the whole field. `part` must not leave out items. Collective. */
lqcd_status lqcd_coarse_gather(const lqcd_lattice *lattice, lqcd_coarse whole,
                               const lqcd_gathering *gathering, lqcd_coarse part);

/* out += factor in */
lqcd_status lqcd_coarse_add(const lqcd_lattice *lattice, lqcd_coarse out, double factor, lqcd_coarse in);
