#include "solvers/krylov.h"

#include "site/field_args.h"

extern lqcd_kernel lqcd_kernel_copy;

void lqcd_krylov_clear(lqcd_krylov *k)
{
    lqcd_field *fields[] = {&k->x, &k->r, &k->p, &k->v, &k->t, &k->shadow};
    lqcd_sums *sums[] = {&k->before, &k->now, &k->first, &k->second};
    for (int i = 0; i < 6; i++) lqcd_field_clear(fields[i]);
    for (int i = 0; i < 4; i++) lqcd_sums_clear(sums[i]);
    lqcd_buffer_clear(&k->scales);
}

lqcd_status lqcd_krylov_launch(const lqcd_krylov *k, const lqcd_kernel *kernel, void *args,
                               const lqcd_sums *sums)
{
    const lqcd_work work = {.items = k->columns, .parity = k->r.format.parity, .skip = k->skip, .sums = sums};
    LQCD_TRY(lqcd_launch(k->lattice, kernel, args, work));
    return sums ? lqcd_sums_share(sums, k->lattice, k->columns, k->skip) : LQCD_OK;
}

lqcd_status lqcd_krylov_apply(const lqcd_krylov *k, const lqcd_operator *op, lqcd_application application)
{
    const lqcd_sums *sums = application.sums;
    application.group = k->group;
    application.skip = k->skip;
    LQCD_TRY(op->apply(op, application));
    return sums ? lqcd_sums_share(sums, k->lattice, k->columns, k->skip) : LQCD_OK;
}

lqcd_status lqcd_krylov_vector(const lqcd_krylov *k, lqcd_field *vector)
{
    return lqcd_field_like(vector, &k->r, k->r.format.precision);
}

lqcd_status lqcd_copy_field(const lqcd_field *out, const lqcd_field *in)
{
    copy_args args = {.out = lqcd_view_of(out), .source = lqcd_view_of(in)};
    return lqcd_launch(out->lattice, &lqcd_kernel_copy, &args,
                       (lqcd_work){.items = out->format.items, .parity = out->format.parity});
}

lqcd_status lqcd_krylov_copy_of_residual(const lqcd_krylov *k, lqcd_field *vector)
{
    LQCD_TRY(lqcd_krylov_vector(k, vector));
    return lqcd_copy_field(vector, &k->r);
}
