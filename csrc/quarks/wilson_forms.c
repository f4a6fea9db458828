#include "quarks/wilson_forms.h"

/* out = Q in + factor P H hopped, with the application's products. */
static lqcd_status last_hop(const lqcd_wilson *dirac, lqcd_application a, const lqcd_field *hopped,
                            double factor, lqcd_factor p, lqcd_factor q)
{
    return lqcd_wilson_hop(dirac, &(lqcd_hop){.out = a.out,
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

static lqcd_status apply_whole(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_wilson *dirac = self->part;
    return last_hop(dirac, a, a.in, -dirac->kappa, LQCD_FACTOR_ONE, LQCD_FACTOR_LOCAL);
}

/* middle = A^-1 H start, as a new field. */
static lqcd_status first_hop(const lqcd_wilson *dirac, lqcd_application a, lqcd_field *middle,
                             const lqcd_field *start)
{
    LQCD_TRY(lqcd_field_opposite(middle, a.in));
    return lqcd_wilson_hop(dirac, &(lqcd_hop){.out = middle,
                                              .in = start,
                                              .a = 1,
                                              .p = LQCD_FACTOR_INVERSE,
                                              .dagger = a.dagger,
                                              .skip = a.skip});
}

/* The end of either even-odd form: out = Q in - kappa^2 P H A^-1 H start. */
static lqcd_status two_hops(const lqcd_wilson *dirac, lqcd_application a, const lqcd_field *start,
                            lqcd_factor p, lqcd_factor q)
{
    LQCD_SCOPED(lqcd_field) middle = {0};
    LQCD_TRY(first_hop(dirac, a, &middle, start));
    return last_hop(dirac, a, &middle, -dirac->kappa * dirac->kappa, p, q);
}

/* Horner's rule, whose steps are nothing but hops, since 1 - S = kappa^2 A^-1 H A^-1 H. */
static lqcd_status apply_smoother(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_wilson_polynomial *smoother = self->part;
    const lqcd_wilson *dirac = smoother->dirac;
    const double *c = smoother->polynomial.coefficients;
    const int last = smoother->polynomial.terms - 1;
    if (a.dagger) return LQCD_FAIL(LQCD_BAD_ARGUMENT, "a smoother has no adjoint");
    for (int j = last; j > 0; j--) {
        LQCD_SCOPED(lqcd_field) middle = {0};
        LQCD_TRY(first_hop(dirac, a, &middle, j == last ? a.in : a.out));
        LQCD_TRY(lqcd_wilson_hop(dirac, &(lqcd_hop){.out = a.out,
                                                    .in = &middle,
                                                    .y = a.in,
                                                    .a = (j == last ? c[j] : 1) * dirac->kappa * dirac->kappa,
                                                    .b = c[j - 1],
                                                    .p = LQCD_FACTOR_INVERSE,
                                                    .q = LQCD_FACTOR_ONE,
                                                    .skip = a.skip}));
    }
    return lqcd_take_products(a);
}

static lqcd_status apply_asymmetric(const lqcd_operator *self, lqcd_application a)
{
    return two_hops(self->part, a, a.in, LQCD_FACTOR_ONE, LQCD_FACTOR_LOCAL);
}

static lqcd_status apply_symmetric(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_wilson *dirac = self->part;
    if (!a.dagger || lqcd_wilson_is_plain(dirac))
        return two_hops(dirac, a, a.in, LQCD_FACTOR_INVERSE, LQCD_FACTOR_ONE);
    LQCD_TRY(lqcd_wilson_hop(
        dirac,
        &(lqcd_hop){
            .out = a.out, .y = a.in, .b = 1, .q = LQCD_FACTOR_INVERSE, .dagger = true, .skip = a.skip}));
    return two_hops(dirac, a, a.out, LQCD_FACTOR_ONE, LQCD_FACTOR_ONE);
}

static lqcd_status apply_local(const lqcd_operator *self, lqcd_application a)
{
    return last_hop(self->part, a, NULL, 0, LQCD_FACTOR_NONE, LQCD_FACTOR_LOCAL);
}

lqcd_operator lqcd_wilson_whole(const lqcd_wilson *dirac)
{
    return (lqcd_operator){.apply = apply_whole, .part = dirac};
}

lqcd_operator lqcd_wilson_local(const lqcd_wilson *dirac)
{
    return (lqcd_operator){.apply = apply_local, .part = dirac};
}

lqcd_operator lqcd_wilson_schur(const lqcd_wilson *dirac, bool symmetric)
{
    return (lqcd_operator){.apply = symmetric ? apply_symmetric : apply_asymmetric, .part = dirac};
}

lqcd_operator lqcd_wilson_smoother(const lqcd_wilson_polynomial *smoother)
{
    return (lqcd_operator){.apply = apply_smoother, .part = smoother};
}
