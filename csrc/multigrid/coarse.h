/* Multigrid's coarse fields and matrices. `lattice` is the fine one, which knows the device and the ranks. */
#pragma once

#include "core/field.h"
#include "core/sums.h"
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

/* out = y + factor stencil in, where y may be NULL or `out`. A doublet's flavours are one item to matrices of
 * twice the length. Collective if there is a halo. */
lqcd_status lqcd_coarse_multiply(const lqcd_lattice *lattice, lqcd_coarse out, const lqcd_coarse *y,
                                 double factor, const lqcd_stencil *stencil, lqcd_coarse in);

/* These launch the kernels of their names. Sums are made global, and `sums` must have just their count. */
lqcd_status lqcd_coarse_overlaps(const lqcd_lattice *lattice, coarse_basis_args args, const lqcd_sums *sums);
lqcd_status lqcd_coarse_combine(const lqcd_lattice *lattice, coarse_basis_args args, const lqcd_sums *sums);
lqcd_status lqcd_coarse_pack(const lqcd_lattice *lattice, coarse_pack_args args);
lqcd_status lqcd_regroup(const lqcd_lattice *lattice, regroup_args args);

/* out += factor in */
lqcd_status lqcd_coarse_add(const lqcd_lattice *lattice, lqcd_coarse out, double factor, lqcd_coarse in);
