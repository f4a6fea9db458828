/* From smeared links to those of the hopping term, and the way back for derivatives. An item is a direction.
 *
 * A hop of 1 or 3 steps is kept at the site where its middle link starts, so that no kernel reads further
 * than two sites, which even the thinnest block has. */
#include "site/access.h"

#include "site/boundary.h"
#include "site/forces.h"
#include "site/link_pairs.h"

/* MILC's eta_mu, times the boundary phases of the hop's links. Sub-lattices start at even coordinates. */
SITE_CALL cplx hop_phase(const lqcd_edges *boundary, const site *x, int steps)
{
    const int mu = x->item, *c = x->coordinate, reach = steps / 2;
    const int flips = mu == 3 ? 0 : c[3] + (mu > 0) * c[0] + (mu > 1) * c[1];
    const cplx ahead =
        edge_phase(boundary, *x, mu, +1, along(c, mu) + reach >= along(x->geometry->extent, mu) - 1);
    const cplx behind = edge_phase(boundary, *x, mu, -1, along(c, mu) < reach);
    return cscale(splat(flips % 2 ? -1 : 1), cmul(ahead, cconj(behind)));
}

/* Up to two steps along the item's direction. */
SITE_CALL site moved(const site *x, int steps)
{
    const int step = steps > 0 ? +1 : -1;
    site y = *x;
    UNROLLED_ON_GPU (i, 2)
        if (i < step * steps) y = stepped(y, x->item, step, !is_split(y, x->item));
    return located(y);
}

SITE_CALL su3 matrix_along(const lqcd_view *field, const site *x, int steps)
{
    const site y = moved(x, steps);
    return load_matrix_at(field, &y, x->item);
}

typedef struct {
    lqcd_view out, links, added;
    lqcd_edges boundary;
    double weight;
    int steps;
} signed_hops_args;

/* The product of `steps` links, plus weight added, with its signs. */
SITE_FN void signed_hops(const signed_hops_args *a, site x, real *sums)
{
    su3 hop = matrix_along(&a->links, &x, 0);
    if (a->steps > 1) {
        const su3 first = matrix_along(&a->links, &x, -1), last = matrix_along(&a->links, &x, +1);
        hop = su3_mul(&first, &hop);
        hop = su3_mul(&hop, &last);
    }
    if (is_present(a->added)) {
        const su3 added = matrix_along(&a->added, &x, 0);
        su3_add(&hop, splat(a->weight), &added);
    }
    su3_turn(&hop, hop_phase(&a->boundary, &x, a->steps));
    store_matrix(a->out, x, x.item, &hop);
}

KERNEL(signed_hops, TRAITS(.flops = 450, .depth = 1), OUT(out, REALS(18)), STENCIL(links, GAUGE_LINKS),
       IN(added, MATRICES, OPTIONAL), EDGES(boundary), NUMBER(weight), CONSTANT(steps))

typedef struct {
    lqcd_view out, hops;
    int steps;
} pair_hops_args;

SITE_FN void pair_hops(const pair_hops_args *a, site x, real *sums)
{
    su3 pair[2];
    UNROLLED_ON_GPU (side, 2) pair[side] = matrix_along(&a->hops, &x, a->steps / 2 - side * a->steps);
    store_link_pair(a->out, x, x.item, pair);
}

KERNEL(pair_hops, TRAITS(.flops = 200, .depth = 2), OUT(out, LINK_PAIRS), STENCIL(hops, REALS(18)),
       CONSTANT(steps))

typedef struct {
    lqcd_view out, earlier, chi, psi;
    lqcd_edges boundary;
    double factor;
    int steps;
} hop_gradient_args;

/* earlier + the gradient of factor Re chi† D psi by the hops of that length, without their signs. */
SITE_FN void hop_gradient(const hop_gradient_args *a, site x, real *sums)
{
    const site start = moved(&x, -(a->steps / 2)), end = moved(&x, a->steps / 2 + 1);
    su3 sum = su3_zero();
    UNROLLED_ON_GPU (backward, 2) {
        const lqcd_view *left = backward ? &a->psi : &a->chi, *right = backward ? &a->chi : &a->psi;
        for (int item = 0; item < a->psi.items; item++) {
            cplx here[3], there[3];
            load_numbers(here, 3, *left, start, item);
            load_numbers(there, 3, *right, end, item);
            scale_numbers(3, here, splat(backward ? -a->factor : a->factor));
            su3_add_outer(&sum, here, there);
        }
    }
    su3_turn(&sum, cconj(hop_phase(&a->boundary, &x, a->steps)));
    store_force(&a->out, &a->earlier, &x, &sum);
}

KERNEL(hop_gradient, TRAITS(.flops = 220, .tuned = true, .depth = 2), OUT(out, REALS(18)),
       IN(earlier, REALS(18), OPTIONAL), STENCIL(chi, REALS(6), ITEMS(1)), STENCIL(psi, REALS(6), ITEMS(1)),
       EDGES(boundary), NUMBER(factor), CONSTANT(steps))

typedef struct {
    lqcd_view out, earlier, links, gradient;
} long_hop_pullback_args;

/* earlier + the gradient by the links, from that by their products of three. A link is the first, the second
 * or the last of a product. */
SITE_FN void long_hop_pullback(const long_hop_pullback_args *a, site x, real *sums)
{
    su3 sum = su3_zero();
    UNROLLED_ON_GPU (place, 3) {
        su3 term = matrix_along(&a->gradient, &x, 1 - place);
        UNROLLED_ON_GPU (other, 2) {
            const bool before = other < place;
            const su3 link = matrix_along(&a->links, &x, before ? other - place : 2 - other);
            term = before ? su3_adjoint_mul(&link, &term) : su3_mul_adjoint(&term, &link);
        }
        su3_add(&sum, splat(1), &term);
    }
    store_force(&a->out, &a->earlier, &x, &sum);
}

KERNEL(long_hop_pullback, TRAITS(.flops = 1250, .tuned = true, .depth = 2), OUT(out, REALS(18)),
       IN(earlier, REALS(18), OPTIONAL), STENCIL(links, GAUGE_LINKS), STENCIL(gradient, REALS(18)))
