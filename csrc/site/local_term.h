/* The site-local part A of the Dirac operator, and its inverse. */
#pragma once

#include "site/open_time.h"
#include "site/wilson_args.h"

SITE_FN cplx *chiral_half(spinor *psi, int chirality) { return (cplx *)psi + 6 * chirality; }

/* With s = twist^2 - flip^2, A^-1 = (C - i twist gamma5 tau3 + flip tau1) / (C^2 + s). So A and its inverse
 * take up to three steps: the block C, the twist, and the inverse block. */
SITE_FN bool takes_clover(const lqcd_local_term *term, bool inverse)
{
    return is_present(term->clover) && (term->twisted || !inverse);
}

SITE_FN bool takes_inverse(const lqcd_local_term *term, bool inverse)
{
    return inverse && is_present(term->inverse);
}

/* In one chirality, the twist's step gives norm (C psi + i twist tau3 psi + flip tau1 psi). */
typedef struct {
    real twist, flip, norm;
} twist_factors;

/* A number of the twisted term, or where it has no twist, that of the unit matrix. */
SITE_FN real where_twisted(const lqcd_local_term *term, const site *x, double twisted, double untwisted)
{
    return term->twisted == LQCD_TWISTED_INTERIOR ? on_boundary(*x, untwisted, twisted) : splat(twisted);
}

SITE_FN twist_factors twist_factors_of(const lqcd_local_term *term, bool inverse, int chirality,
                                       const site *x)
{
    const twist_factors factors = {
        where_twisted(term, x, (chirality == 0) != inverse ? term->twist : -term->twist, 0),
        where_twisted(term, x, inverse ? term->flip : -term->flip, 0),
        where_twisted(term, x, inverse && !takes_inverse(term, inverse) ? term->inverse_norm : 1, 1)};
    return factors;
}

/* That step for one component: `psi` has its number for each flavour, and `plain` that of C psi. */
SITE_FN void twist_component(bool doublet, cplx *psi, const cplx *plain, const twist_factors *by)
{
    cplx z[2];
    UNROLLED (f, 1 + doublet) {
        z[f] = cfma_real(f ? -by->twist : by->twist, crotate(psi[f], 1), plain[f]);
        if (doublet) z[f] = cfma_real(by->flip, psi[1 - f], z[f]);
    }
    UNROLLED (f, 1 + doublet) psi[f] = cscale(by->norm, z[f]);
}

/* The same for a chirality. `plain` may be psi itself. */
SITE_FN void add_twist(bool doublet, spinor *psi, spinor *plain, int chirality, const twist_factors *by)
{
    UNROLLED (i, 6) {
        cplx z[2], plain_z[2];
        UNROLLED (f, 1 + doublet) {
            z[f] = chiral_half(&psi[f], chirality)[i];
            plain_z[f] = chiral_half(&plain[f], chirality)[i];
        }
        twist_component(doublet, z, plain_z, by);
        UNROLLED (f, 1 + doublet) chiral_half(&psi[f], chirality)[i] = z[f];
    }
}

/* out = block psi in one chirality, for each flavour. `out` may be psi itself. */
SITE_CALL void apply_block(spinor *out, const lqcd_view *blocks, spinor *psi, int chirality,
                           const lqcd_local_term *term, const site *x)
{
    clover_block room;
    const clover_block *block = view_clover(&room, blocks, *x, chirality, term->once);
    UNROLLED_ON_GPU (f, term->flavours) {
        cplx v[6];
        UNROLLED (i, 6)
            v[i] = cmake(chiral_half(&psi[f], chirality)[i].re, chiral_half(&psi[f], chirality)[i].im);
        clover_apply(chiral_half(&out[f], chirality), block, v);
    }
}

/* psi = A psi or A^-1 psi, for each flavour. */
SITE_CALL void apply_local_term(spinor *psi, const lqcd_local_term *term, bool inverse, const site *x)
{
    const bool has_clover = takes_clover(term, inverse), has_inverse = takes_inverse(term, inverse);
    UNROLLED_ON_GPU (chirality, 2) {
        spinor room[2], *plain = has_clover && term->twisted ? room : psi;
        if (has_clover) apply_block(plain, &term->clover, psi, chirality, term, x);
        if (term->twisted) {
            const twist_factors factors = twist_factors_of(term, inverse, chirality, x);
            WITH_CONSTANT(term->flavours == 2, add_twist, psi, plain, chirality, &factors);
        }
        if (has_inverse) apply_block(psi, &term->inverse, psi, chirality, term, x);
    }
}
