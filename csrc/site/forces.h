/* What the force kernels share. In each of them an item is the direction of the link.
 *
 * U -> exp(e X) U changes an action by 2 e tr(X F). So a term -Re tr(U paths†) has the force
 * TA(paths U†) / 2, where TA is the traceless anti-Hermitian part. */
#pragma once

#include "site/stout.h"

/* A loop that stays one on a GPU too, where its long body would be slow to compile and to fetch. */
#define ROLLED(i, count) _Pragma("GCC unroll 1") for (int i = 0; i < (count); i++)

/* The way round one plaquette from x to x + mu: out along nu, across, and back. */
typedef struct {
    site out, across, back; /* where those three links are stored */
    int nu;
    bool forward; /* whether the way out is along +nu */
} detour;

/* The link (x, mu) has six: k counts the other directions, and `side` is 0 or 1. */
SITE_FN detour detour_from(const site *x, int mu, int k, int side)
{
    detour d;
    d.nu = k + (k >= mu);
    d.forward = side == 0;
    d.across = neighbor(*x, d.nu, d.forward ? +1 : -1);
    d.out = d.forward ? *x : d.across;
    d.back = neighbor(d.out, mu, +1);
    return d;
}

/* A matrix that points along +nu, turned if need be to point the way that is walked. */
SITE_CALL void orient(su3 *u, bool along_nu)
{
    if (!along_nu) *u = su3_adjoint(u);
}

typedef struct {
    su3 out, across, back;
} detour_links;

/* Their product is a staple. */
SITE_CALL detour_links links_of(const lqcd_view *links, const detour *d, int mu)
{
    detour_links u = {load_matrix_at(links, &d->out, d->nu), load_matrix_at(links, &d->across, mu),
                      load_matrix_at(links, &d->back, d->nu)};
    orient(&u.out, d->forward);
    orient(&u.back, !d->forward);
    return u;
}

/* sum += factor a b */
SITE_CALL void add_product(su3 *sum, double factor, const su3 *a, const su3 *b)
{
    const su3 product = su3_mul(a, b);
    su3_add(sum, splat(factor), &product);
}

/* Stores force + earlier, where `earlier` may be absent. */
SITE_CALL void store_force(const lqcd_view *out, const lqcd_view *earlier, const site *x, su3 *force)
{
    if (is_present(*earlier)) {
        const su3 more = load_matrix_at(earlier, x, x->item);
        su3_add(force, splat(1), &more);
    }
    store_matrix(*out, *x, x->item, force);
}

/* factor TA(paths U†), for the link that the kernel is working on. */
SITE_CALL su3 closed_by_link(const su3 *paths, const lqcd_view *links, const site *x, double factor)
{
    const su3 link = load_matrix_at(links, x, x->item);
    return stout_exponent(paths, &link, splat(factor));
}

/* For the action factor Re tr(U paths†): its force if `projected`, or else the G with dS = Re tr(G† dU). */
SITE_FN su3 link_derivative(su3 *paths, const lqcd_view *links, const site *x, double factor, bool projected)
{
    if (projected) return closed_by_link(paths, links, x, -factor / 2);
    su3_scale(paths, splat(factor));
    return *paths;
}
