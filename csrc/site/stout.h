/* A stout step, U -> exp(rho Z) U. The Wilson flow is made of the same steps. */
#pragma once

#include "site/exponential.h"
#include "site/loop_weights.h"
#include "site/staples.h"

/* The staples of the link (x, mu) that stay in the first `dimensions` directions, 3 or 4. Those of spatial
 * plaquettes have the weight `flat`, and the others `low`. */
SITE_FN su3 weighted_staples(const lqcd_view *links, const site *x, int mu, int dimensions, real flat,
                             real low)
{
    su3 sum = su3_zero();
    for (int k = 0; k < dimensions - 1; k++) {
        const su3 pair = staple_pair(links, x, mu, k + (k >= mu), +1);
        su3_add(&sum, mu == 3 || k + (k >= mu) == 3 ? low : flat, &pair);
    }
    return sum;
}

SITE_FN su3 staples_within(const lqcd_view *links, const site *x, int mu, int dimensions)
{
    return weighted_staples(links, x, mu, dimensions, splat(1), splat(1));
}

/* All staples, as a plaquette action weighs them. */
SITE_FN su3 action_staples(const lqcd_view *links, const site *x, int mu, const loop_weights *weights)
{
    return weighted_staples(links, x, mu, 4, flat_weight(weights, *x), splat(weights->low));
}

/* rho Z, where Z is the traceless anti-Hermitian part of staples U†. */
SITE_FN su3 stout_exponent(const su3 *staples, const su3 *link, real rho)
{
    su3 loops = su3_mul_adjoint(staples, link);
    loops = su3_traceless_antihermitian(&loops);
    su3_scale(&loops, rho);
    return loops;
}

/* exp(exponent) U, for a traceless anti-Hermitian exponent. */
SITE_CALL su3 rotated_link(const su3 *exponent, const su3 *link)
{
    const su3 rotation = su3_exponential(exponent, true);
    return su3_mul(&rotation, link);
}
