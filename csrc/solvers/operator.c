#include "solvers/operator.h"

#include "core/launch.h"
#include "site/field_args.h"
#include "site/krylov_args.h"

extern lqcd_kernel lqcd_kernel_column_products, lqcd_kernel_combine;

lqcd_status lqcd_take_products(lqcd_application a)
{
    if (!a.sums) return LQCD_OK;
    krylov_args args = {.v = lqcd_view_of(a.out), .probe = lqcd_view_of(a.probe), .flavours = a.flavours};
    const lqcd_work work = {.items = a.out->format.items / a.flavours,
                            .parity = a.out->format.parity,
                            .skip = a.skip,
                            .sums = a.sums};
    return lqcd_launch(a.out->lattice, &lqcd_kernel_column_products, &args, work);
}

/* out = Q in + factor P H hopped, with the application's products. */
static lqcd_status last_hop(const lqcd_dirac *dirac, lqcd_application a, const lqcd_field *hopped,
                            double factor, lqcd_term p, lqcd_term q)
{
    return lqcd_dirac_hop(dirac, &(lqcd_hop){.out = a.out,
                                             .in = hopped,
                                             .y = a.in,
                                             .a = factor,
                                             .b = 1,
                                             .p = p,
                                             .q = q,
                                             .dagger = a.dagger,
                                             .skip = a.skip,
                                             .probe = a.probe,
                                             .sums = a.sums});
}

static lqcd_status apply_dirac(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_dirac *dirac = self->part;
    return last_hop(dirac, a, a.in, -dirac->kappa, LQCD_TERM_ONE, LQCD_TERM_LOCAL);
}

/* The end of either even-odd form: out = Q in - kappa^2 P H A^-1 H start. */
static lqcd_status there_and_back(const lqcd_dirac *dirac, lqcd_application a, const lqcd_field *start,
                                  lqcd_term p, lqcd_term q)
{
    lqcd_format format = a.in->format;
    format.parity = !format.parity;
    LQCD_SCOPED(lqcd_field) there = {0};
    LQCD_TRY(lqcd_field_init(&there, dirac->lattice, format));
    LQCD_TRY(lqcd_dirac_hop(
        dirac,
        &(lqcd_hop){
            .out = &there, .in = start, .a = 1, .p = LQCD_TERM_INVERSE, .dagger = a.dagger, .skip = a.skip}));
    return last_hop(dirac, a, &there, -dirac->kappa * dirac->kappa, p, q);
}

static lqcd_status apply_asymmetric(const lqcd_operator *self, lqcd_application a)
{
    return there_and_back(self->part, a, a.in, LQCD_TERM_ONE, LQCD_TERM_LOCAL);
}

static lqcd_status apply_symmetric(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_dirac *dirac = self->part;
    if (!a.dagger || lqcd_dirac_is_wilson(dirac))
        return there_and_back(dirac, a, a.in, LQCD_TERM_INVERSE, LQCD_TERM_ONE);
    LQCD_TRY(lqcd_dirac_hop(
        dirac, &(lqcd_hop){
                   .out = a.out, .y = a.in, .b = 1, .q = LQCD_TERM_INVERSE, .dagger = true, .skip = a.skip}));
    return there_and_back(dirac, a, a.out, LQCD_TERM_ONE, LQCD_TERM_ONE);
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
    lqcd_application forth = {.out = &middle, .in = a.in, .flavours = a.flavours, .skip = a.skip};
    if (a.probe == a.in) forth.sums = a.sums, a.sums = NULL, a.probe = NULL;
    LQCD_TRY(inner->apply(inner, forth));
    a.in = &middle;
    a.dagger = true;
    return inner->apply(inner, a);
}

static lqcd_status apply_shifted(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_operator *inner = self->part;
    lqcd_application plain = a;
    plain.sums = NULL, plain.probe = NULL;
    LQCD_TRY(inner->apply(inner, plain));
    combine_args args = {.out = lqcd_view_of(a.out),
                         .x = lqcd_view_of(a.out),
                         .y = lqcd_view_of(a.in),
                         .a = {1, 0},
                         .b = {self->shift, 0}};
    LQCD_TRY(lqcd_launch(a.out->lattice, &lqcd_kernel_combine, &args,
                         (lqcd_work){.items = a.out->format.items, .parity = a.out->format.parity}));
    return lqcd_take_products(a);
}

lqcd_operator lqcd_operator_dirac(const lqcd_dirac *dirac)
{
    return (lqcd_operator){.apply = apply_dirac, .part = dirac};
}

lqcd_operator lqcd_operator_schur(const lqcd_dirac *dirac, bool symmetric)
{
    return (lqcd_operator){.apply = symmetric ? apply_symmetric : apply_asymmetric, .part = dirac};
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
