/* The projection of a matrix onto SU(3) that APE and HYP smearing use. */
#pragma once

#include "site/color.h"

SITE_FN cplx cphase(cplx z) { return cscale(1 / real_sqrt(cnorm2(z)), z); }

/* The principal cube root of a unit number. One that lies less than `margin` below the negative axis counts
 * as above it. The phase of 2 + r is a third of r's, to third order. */
SITE_FN cplx unit_cube_root(cplx z, real margin)
{
    const cplx diagonal = cphase(cmake(splat(1), choose(z.im < -margin, splat(-1), splat(1))));
    cplx root = cchoose(z.re < 0, diagonal, creal_part(splat(1)));
    UNROLLED_ON_GPU (pass, 4) {
        const cplx rest = cmul(z, cconj(cmul(root, cmul(root, root))));
        root = cphase(cmul(root, cmake(2 + rest.re, rest.im)));
    }
    return root;
}

/* Replaces u by the unitary factor of its polar decomposition, over the cube root of its determinant.
 * Newton's iteration takes the mean of u and its inverse adjoint, both scaled to the norm of a unitary
 * matrix. A u that is singular to within rounding gives NaN.
 *
 * A sum of two SU(3) matrices has a real determinant. Where that is negative, rounding must not pick the
 * root, so all that the relative `uncertainty` of u leaves near the negative axis take exp(i pi / 3). */
SITE_CALL void su3_project(su3 *u, real uncertainty)
{
    enum { MOST_PASSES = 40 };
    const real close = splat(sizeof(scalar) == 8 ? 1e-16 : 1e-7);
    /* |det u|, for u scaled to the norm of a unitary matrix. Errors in its phase grow as the inverse. */
    const real mean_square = su3_overlap(u, u) * splat(1.0 / 3);
    su3 scaled = *u;
    su3_scale(&scaled, 1 / real_sqrt(mean_square));
    const real volume = real_sqrt(cnorm2(su3_determinant(&scaled)));
    const real margin = choose(2 * uncertainty < volume, uncertainty / volume, splat(0.5));
    const mask is_regular = volume > splat(sizeof(scalar) == 8 ? 2e-15 : 5e-7);
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        su3 cofactors;
        UNROLLED (i, 3) cofactors.row[i] = color_cross(&u->row[(i + 1) % 3], &u->row[(i + 2) % 3]);
        const real own = real_sqrt(splat(0.75) / su3_overlap(u, u));
        const cplx other =
            cscale(real_sqrt(splat(0.75) / su3_overlap(&cofactors, &cofactors)), cphase(su3_determinant(u)));
        real change = splat(0);
        UNROLLED (i, 3)
            UNROLLED (j, 3) {
                const cplx first = cscale(own, ENTRY(*u, i, j));
                const cplx second = cmul(other, cconj(ENTRY(cofactors, i, j)));
                change += cnorm2(csub(first, second));
                ENTRY(*u, i, j) = cadd(first, second);
            }
        if (!any_lane(change > close)) break;
    }
    const real one_or_nan = real_sqrt(choose(is_regular, splat(1), splat(-1)));
    su3_turn(u, cscale(one_or_nan, cconj(unit_cube_root(su3_determinant(u), margin))));
}
