#include "solvers/operator.h"

#include "core/launch.h"
#include "site/krylov_args.h"

extern lqcd_kernel lqcd_kernel_column_products, lqcd_kernel_add_shift;

static lqcd_status launch_on_columns(lqcd_application a, const lqcd_kernel *kernel, void *args)
{
    const lqcd_work work = {.items = a.out->format.items / a.group,
                            .parity = a.out->format.parity,
                            .skip = a.skip,
                            .sums = a.sums};
    return lqcd_launch(a.out->lattice, kernel, args, work);
}

lqcd_status lqcd_take_products(lqcd_application a)
{
    column_products_args args = {.v = lqcd_view_of(a.out), .probe = lqcd_view_of(a.probe), .group = a.group};
    return a.sums ? launch_on_columns(a, &lqcd_kernel_column_products, &args) : LQCD_OK;
}

static lqcd_status apply_adjoint(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_operator *inner = self->part;
    a.dagger = !a.dagger;
    return inner->apply(inner, a);
}

static lqcd_status apply_normal(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_operator *inner = self->part;
    LQCD_SCOPED(lqcd_field) middle = {0};
    LQCD_TRY(lqcd_field_like(&middle, a.in, a.in->format.precision));
    lqcd_application forth = {.out = &middle, .in = a.in, .group = a.group, .skip = a.skip};
    if (a.only_expectation) { /* <in, a† a in> = |a in|^2, which saves reading `in` again */
        forth.sums = a.sums;
        a.sums = NULL, a.probe = NULL, a.only_expectation = false;
    }
    LQCD_TRY(inner->apply(inner, forth));
    a.in = &middle;
    a.dagger = true;
    return inner->apply(inner, a);
}

static lqcd_status apply_shifted(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_operator *inner = self->part;
    lqcd_application plain = a;
    plain.sums = NULL, plain.probe = NULL, plain.only_expectation = false;
    LQCD_TRY(inner->apply(inner, plain));
    add_shift_args args = {.v = lqcd_view_of(a.out),
                           .p = lqcd_view_of(a.in),
                           .probe = lqcd_view_of(a.probe),
                           .shift = self->shift,
                           .group = a.group};
    return launch_on_columns(a, &lqcd_kernel_add_shift, &args);
}

lqcd_operator lqcd_operator_adjoint(const lqcd_operator *a)
{
    return (lqcd_operator){.apply = apply_adjoint, .part = a};
}
lqcd_operator lqcd_operator_normal(const lqcd_operator *a)
{
    return (lqcd_operator){.apply = apply_normal, .part = a};
}

lqcd_operator lqcd_operator_shifted(const lqcd_operator *a, double shift)
{
    return (lqcd_operator){.apply = apply_shifted, .part = a, .shift = shift};
}
