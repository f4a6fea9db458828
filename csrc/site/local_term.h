/* The site-local part A of the Dirac operator, and its inverse. */
#pragma once

#include "site/dirac_args.h"

/* psi = A psi or A^-1 psi, for each flavour. With s = twist^2 - flip^2,
 * A^-1 = (C - i twist gamma5 tau3 + flip tau1) / (C^2 + s). */
SITE_CALL void apply_local_term(spinor *psi, const lqcd_local_term *term, bool inverse, const site *x)
{
    const int flavours = term->flavours;
    UNROLLED_ON_GPU (chirality, 2) {
        cplx w[2][6];
        if (is_present(term->clover) && (term->twisted || !inverse)) {
            const clover_block block = stream_clover(term->clover, *x, chirality, term->once);
            UNROLLED_ON_GPU (f, flavours) clover_apply(w[f], &block, (cplx *)&psi[f] + 6 * chirality);
        } else {
            UNROLLED_ON_GPU (f, flavours)
                UNROLLED (i, 6) w[f][i] = ((cplx *)&psi[f])[6 * chirality + i];
        }
        UNROLLED_ON_GPU (f, flavours) {
            if (!term->twisted) break;
            const real twist = splat((chirality == f) != inverse ? term->twist : -term->twist);
            const real flip = splat(inverse ? term->flip : -term->flip);
            const cplx *own = (cplx *)&psi[f] + 6 * chirality,
                       *other = (cplx *)&psi[flavours - 1 - f] + 6 * chirality;
            UNROLLED (i, 6) w[f][i] = cfma_real(twist, crotate(own[i], 1), w[f][i]);
            if (flavours == 2) {
                UNROLLED (i, 6) w[f][i] = cfma_real(flip, other[i], w[f][i]);
            }
        }
        if (inverse && is_present(term->inverse)) {
            const clover_block block = stream_clover(term->inverse, *x, chirality, term->once);
            UNROLLED_ON_GPU (f, flavours) clover_apply((cplx *)&psi[f] + 6 * chirality, &block, w[f]);
        } else {
            const real norm = splat(inverse ? term->inverse_norm : 1);
            UNROLLED_ON_GPU (f, flavours)
                UNROLLED (i, 6) ((cplx *)&psi[f])[6 * chirality + i] = cscale(norm, w[f][i]);
        }
    }
}
