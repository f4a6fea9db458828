/* Short paths of links. `links` must be a STENCIL member. */
#pragma once

#include "site/color.h"

/* The three links from x to x + mu that first step along nu, forwards (+1) or backwards (-1). Those
 * along nu are the field's item `sides`, and the one along mu is its item `middle`. */
SITE_FN su3 mixed_staple(lqcd_view links, site x, int mu, int nu, int step, int sides, int middle)
{
    const site aside = neighbor(x, nu, step), base = step > 0 ? x : aside;
    const su3 out = load_matrix(links, base, sides), across = load_matrix(links, aside, middle);
    const su3 corner = step > 0 ? su3_mul(&out, &across) : su3_adjoint_mul(&out, &across);
    const su3 back = load_matrix(links, neighbor(base, mu, +1), sides);
    return step > 0 ? su3_mul_adjoint(&corner, &back) : su3_mul(&corner, &back);
}

SITE_FN su3 staple(lqcd_view links, site x, int mu, int nu, int step)
{
    return mixed_staple(links, x, mu, nu, step, nu, mu);
}

/* The forward staple plus `sign` times the backward one. */
SITE_CALL su3 staple_pair(const lqcd_view *links, const site *x, int mu, int nu, int sign)
{
    su3 sum = staple(*links, *x, mu, nu, +1);
    const su3 backward = staple(*links, *x, mu, nu, -1);
    su3_add(&sum, splat(sign), &backward);
    return sum;
}

/* F_mu_nu = (Q - Q†) / 8. A leaf may be swapped for minus its adjoint, so two leaves share a link. */
SITE_FN su3 clover_leaves(lqcd_view links, site x, int mu, int nu)
{
    const su3 ahead = staple_pair(&links, &x, mu, nu, -1), link = load_matrix(links, x, mu);
    su3 leaves = su3_mul_adjoint(&link, &ahead);
    leaves = su3_antihermitian(&leaves);
    const site y = neighbor(x, mu, -1);
    const su3 behind = staple_pair(&links, &y, mu, nu, -1), last = load_matrix(links, y, mu);
    const su3 others = su3_adjoint_mul(&behind, &last);
    su3_add(&leaves, splat(1), &others);
    su3_scale(&leaves, splat(0.25));
    return su3_antihermitian(&leaves);
}

/* Plane p is (mu, nu) = (1, 0), (2, 0), (2, 1), (3, 0), (3, 1), (3, 2). */
SITE_FN int plane_mu(int plane) { return plane < 1 ? 1 : plane < 3 ? 2 : 3; }
SITE_FN int plane_nu(int plane) { return plane < 1 ? 0 : plane < 3 ? plane - 1 : plane - 3; }
