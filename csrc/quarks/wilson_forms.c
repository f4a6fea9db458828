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

/* The end of either even-odd form: out = Q in - kappa^2 P H A^-1 H start. */
static lqcd_status two_hops(const lqcd_wilson *dirac, lqcd_application a, const lqcd_field *start,
                            lqcd_factor p, lqcd_factor q)
{
    lqcd_format format = a.in->format;
    format.parity = !format.parity;
    LQCD_SCOPED(lqcd_field) middle = {0};
    LQCD_TRY(lqcd_field_init(&middle, dirac->lattice, format));
    LQCD_TRY(lqcd_wilson_hop(dirac, &(lqcd_hop){.out = &middle,
                                                .in = start,
                                                .a = 1,
                                                .p = LQCD_FACTOR_INVERSE,
                                                .dagger = a.dagger,
                                                .skip = a.skip}));
    return last_hop(dirac, a, &middle, -dirac->kappa * dirac->kappa, p, q);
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
