/* What the Krylov methods and their driver share. */
#pragma once

#include "core/launch.h"
#include "site/krylov_args.h"
#include "solvers/solve.h"

typedef struct {
    const lqcd_problem *problem;
    const lqcd_lattice *lattice;
    int columns, group;
    lqcd_bits skip;
    lqcd_field x, r, p, v, t, shadow; /* sloppy; a method sets up those past `r` that it needs */
    lqcd_sums before, now;            /* products of `shadow` (or else r) and r, a step ago and now */
    lqcd_sums first, second;          /* of the operator's applications */
    lqcd_buffer *scales;              /* on the device: what each column of r was divided by */
    void *own;                        /* a method's own state */
} lqcd_krylov;

typedef struct {
    lqcd_status (*start)(lqcd_krylov *);
    /* One iteration. It leaves the new residual's products in `now`, for the whole lattice. */
    lqcd_status (*step)(lqcd_krylov *);
    /* The rest are optional. This one is called at each reliable update. */
    lqcd_status (*update)(lqcd_krylov *);
    /* Makes p follow the true residual after it. Without this, p is taken for r plus earlier vectors. */
    lqcd_status (*resume)(lqcd_krylov *);
    /* After a step that left a column this residual: the one that a reliable update would now find. */
    double (*best_residual)(lqcd_krylov *, int column, double residual);
    /* Whether all columns need a reliable update now. A method that has this never updates some alone. */
    bool (*must_restart)(const lqcd_krylov *);
    void (*clear)(lqcd_krylov *);
} lqcd_method;

extern const lqcd_method lqcd_cg, lqcd_preconditioned_cg, lqcd_craig, lqcd_bicgstab, lqcd_gcr;

/* All but `own`. */
void lqcd_krylov_clear(lqcd_krylov *k);

/* The `skip` for work on just these columns. */
static inline lqcd_bits lqcd_all_but(const lqcd_krylov *k, lqcd_bits columns)
{
    return ((1ULL << k->columns) - 1) & ~columns;
}

/* Both work on the columns that are not skipped, and make any sums global. */
lqcd_status lqcd_krylov_launch(const lqcd_krylov *k, const lqcd_kernel *kernel, void *args,
                               const lqcd_sums *sums);
lqcd_status lqcd_krylov_apply(const lqcd_krylov *k, const lqcd_operator *op, lqcd_application application);

/* Sets up a sloppy vector: undefined, or a copy of r. */
lqcd_status lqcd_krylov_vector(const lqcd_krylov *k, lqcd_field *vector);
lqcd_status lqcd_krylov_copy_of_residual(const lqcd_krylov *k, lqcd_field *vector);
lqcd_status lqcd_copy_field(const lqcd_field *out, const lqcd_field *in);

static inline const lqcd_products *lqcd_products_on_device(const lqcd_sums *sums)
{
    return (const lqcd_products *)lqcd_sums_on_device(sums);
}

static inline const lqcd_products *lqcd_products_on_host(const lqcd_sums *sums)
{
    return (const lqcd_products *)lqcd_sums_on_host(sums);
}
