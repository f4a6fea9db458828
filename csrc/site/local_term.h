/* The site-local part A of the Dirac operator, and its inverse. */
#pragma once

#include "site/open_time.h"
#include "site/wilson_args.h"

SITE_FN cplx *chiral_half(spinor *psi, int chirality) { return (cplx *)psi + 6 * chirality; }

/* psi = norm (plain + i twist tau3 psi + flip tau1 psi) in one chirality. `plain` may be psi itself. */
SITE_FN void add_twist(bool doublet, spinor *psi, spinor *plain, int chirality, real twist, real flip,
                       real norm)
{
    UNROLLED (i, 6) {
        cplx z[2];
        UNROLLED (f, 1 + doublet) {
            const cplx own = chiral_half(&psi[f], chirality)[i];
            z[f] = cfma_real(f ? -twist : twist, crotate(own, 1), chiral_half(&plain[f], chirality)[i]);
            if (doublet) z[f] = cfma_real(flip, chiral_half(&psi[1 - f], chirality)[i], z[f]);
        }
        UNROLLED (f, 1 + doublet) chiral_half(&psi[f], chirality)[i] = cscale(norm, z[f]);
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

/* A number of the twisted term, or where it has no twist, that of the unit matrix. */
SITE_FN real where_twisted(const lqcd_local_term *term, const site *x, double twisted, double untwisted)
{
    return term->twisted == LQCD_TWISTED_INTERIOR ? on_boundary(*x, untwisted, twisted) : splat(twisted);
}

/* psi = A psi or A^-1 psi, for each flavour. With s = twist^2 - flip^2,
 * A^-1 = (C - i twist gamma5 tau3 + flip tau1) / (C^2 + s). */
SITE_CALL void apply_local_term(spinor *psi, const lqcd_local_term *term, bool inverse, const site *x)
{
    const bool has_clover = is_present(term->clover) && (term->twisted || !inverse);
    const bool has_inverse = inverse && is_present(term->inverse);
    UNROLLED_ON_GPU (chirality, 2) {
        spinor room[2], *plain = has_clover && term->twisted ? room : psi;
        if (has_clover) apply_block(plain, &term->clover, psi, chirality, term, x);
        if (term->twisted) {
            const real twist =
                where_twisted(term, x, (chirality == 0) != inverse ? term->twist : -term->twist, 0);
            const real flip = where_twisted(term, x, inverse ? term->flip : -term->flip, 0);
            const real norm = where_twisted(term, x, inverse && !has_inverse ? term->inverse_norm : 1, 1);
            WITH_CONSTANT(term->flavours == 2, add_twist, psi, plain, chirality, twist, flip, norm);
        }
        if (has_inverse) apply_block(psi, &term->inverse, psi, chirality, term, x);
    }
}
