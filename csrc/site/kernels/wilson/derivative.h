/* The derivative of Re chi† M psi by the links, summed over a batch, and that of log det A.
 *
 * The clover term's share takes three steps. The action changes by tr(dC B) / (kappa csw) with Hermitian
 * blocks B; these give anti-Hermitian L_mu_nu, with a change of tr(dF_mu_nu L_mu_nu); and those the result.
 */
#include "site/access.h"

#include "site/boundary.h"
#include "site/forces.h"

typedef struct {
    lqcd_view out, earlier, links, chi, psi;
    lqcd_edges boundary;
    lqcd_edges backward; /* the size of a hop back across the boundary, over that of the hop forwards */
    double factor, spatial_weight;
    int projected;
} hopping_force_args;

SITE_CALL half_spinor load_projected(const lqcd_view *field, const site *x, int item, int mu, int sign)
{
    const spinor psi = load_spinor(*field, *x, item);
    return mu == 0   ? spin_project(&psi, 0, splat(sign))
           : mu == 1 ? spin_project(&psi, 1, splat(sign))
           : mu == 2 ? spin_project(&psi, 2, splat(sign))
                     : spin_project(&psi, 3, splat(sign));
}

/* For factor Re chi† H psi. Each half spinor stands for a factor 1 -+ gamma_mu. */
SITE_FN void hopping_force(const hopping_force_args *a, site x, real *sums)
{
    const int mu = x.item;
    const site y = neighbor(x, mu, +1);
    const real weight = edge_phase(&a->backward, x, mu, +1, at_edge(x, mu, +1)).re;
    su3 paths = su3_zero();
    for (int item = 0; item < a->psi.items; item++) {
        UNROLLED_ON_GPU (backward, 2) {
            const int sign = backward ? +1 : -1;
            half_spinor here = load_projected(backward ? &a->psi : &a->chi, &x, item, mu, sign);
            const half_spinor ahead = load_projected(backward ? &a->chi : &a->psi, &y, item, mu, sign);
            UNROLLED (i, 6)
                if (backward) COMPONENT(here, i) = cscale(weight, COMPONENT(here, i));
            UNROLLED_ON_GPU (s, 2) su3_add_outer(&paths, here.s[s].c, ahead.s[s].c);
        }
    }
    su3_turn(&paths, cconj(edge_phase(&a->boundary, x, mu, +1, at_edge(x, mu, +1))));
    const double factor = mu < 3 ? a->spatial_weight * a->factor : a->factor;
    su3 force = link_derivative(&paths, &a->links, &x, factor, a->projected);
    store_force(&a->out, &a->earlier, &x, &force);
}

KERNEL(hopping_force, TRAITS(.flops = 650, .tuned = true, .depth = 1), OUT(out, MATRICES),
       IN(earlier, MATRICES, OPTIONAL), IN(links, GAUGE_LINKS), STENCIL(chi, SPINORS, ITEMS(1)),
       STENCIL(psi, SPINORS, ITEMS(1)), EDGES(boundary), EDGES(backward), NUMBER(factor),
       NUMBER(spatial_weight), CONSTANT(projected))

SITE_CALL clover_block load_block(const lqcd_view *field, const site *x, int chirality)
{
    return load_clover(*field, *x, chirality);
}

typedef struct {
    lqcd_view out, earlier, chi, psi;
    double factor;
} clover_outer_args;

/* B = earlier + factor (psi chi† + chi psi†) / 2. An item is a chirality. */
SITE_FN void clover_outer(const clover_outer_args *a, site x, real *sums)
{
    clover_block block;
    if (is_present(a->earlier))
        block = load_block(&a->earlier, &x, x.item);
    else
        clover_set_multiple_of_one(&block, splat(0));
    for (int item = 0; item < a->psi.items; item++) {
        const spinor chi = load_spinor(a->chi, x, item), psi = load_spinor(a->psi, x, item);
        cplx u[6], v[6];
        UNROLLED (i, 6) {
            u[i] = cscale(splat(a->factor / 2), x.item ? COMPONENT(psi, 6 + i) : COMPONENT(psi, i));
            v[i] = x.item ? COMPONENT(chi, 6 + i) : COMPONENT(chi, i);
        }
        UNROLLED (i, 6)
            UNROLLED (j, 6) {
                if (j > i) continue;
                const cplx sum = cfma(u[i], cconj(v[j]), clover_entry(&block, i, j));
                set_clover_entry(&block, i, j, cfma(v[i], cconj(u[j]), sum));
            }
    }
    store_clover(a->out, x, x.item, &block);
}

KERNEL(clover_outer, TRAITS(.flops = 350), OUT(out, REALS(36), ITEMS(2)),
       IN(earlier, CLOVER_BLOCKS, OPTIONAL), IN(chi, SPINORS, ITEMS(1)), IN(psi, SPINORS, ITEMS(1)),
       NUMBER(factor))

typedef struct {
    lqcd_view blocks, inverse, clover;
    double factor;
} clover_log_det_args;

/* B += factor C^-1, or with `clover` B += factor C (C^2 + s)^-1. An item is a chirality. */
SITE_FN void clover_log_det(const clover_log_det_args *a, site x, real *sums)
{
    clover_block term = load_block(&a->inverse, &x, x.item);
    if (is_present(a->clover)) {
        const clover_block clover = load_block(&a->clover, &x, x.item), inverse = term;
        UNROLLED_ON_GPU (j, 6) {
            cplx column[6], product[6];
            UNROLLED_ON_GPU (i, 6) column[i] = clover_entry(&inverse, i, j);
            clover_apply(product, &clover, column);
            UNROLLED_ON_GPU (i, 6)
                if (i >= j) set_clover_entry(&term, i, j, product[i]);
        }
    }
    clover_block block = load_block(&a->blocks, &x, x.item);
    clover_add(&block, splat(a->factor), &term);
    store_clover(a->blocks, x, x.item, &block);
}

KERNEL(clover_log_det, TRAITS(.flops = 970), INOUT(blocks, REALS(36), ITEMS(2)), IN(inverse, CLOVER_BLOCKS),
       IN(clover, CLOVER_BLOCKS, OPTIONAL), NUMBER(factor))

typedef struct {
    lqcd_view out, blocks;
    double spatial, temporal;
} clover_planes_args;

/* -i tr_spin(sigma_k B) for one chirality, with k = 3, 2, 1 for plane 0, 1, 2. */
SITE_CALL void pauli_traces(su3 *traces, const lqcd_view *blocks, const site *x, int chirality)
{
    const clover_block b = load_block(blocks, x, chirality);
    UNROLLED (i, 3)
        UNROLLED (j, 3) {
            const cplx upper = clover_entry(&b, i, j + 3), lower = clover_entry(&b, i + 3, j);
            ENTRY(traces[0], i, j) = crotate(csub(clover_entry(&b, i, j), clover_entry(&b, i + 3, j + 3)), 3);
            ENTRY(traces[1], i, j) = csub(upper, lower);
            ENTRY(traces[2], i, j) = crotate(cadd(upper, lower), 3);
        }
}

/* L from B: the transpose of make_clover. Plane 5 - p is the dual of plane p. */
SITE_FN void clover_planes(const clover_planes_args *a, site x, real *sums)
{
    su3 plus[3], minus[3];
    pauli_traces(plus, &a->blocks, &x, 0);
    pauli_traces(minus, &a->blocks, &x, 1);
    UNROLLED_ON_GPU (plane, 3) {
        su3 dual = minus[plane];
        su3_add(&dual, splat(-1), &plus[plane]);
        su3_scale(&dual, splat(plane == 1 ? -a->temporal : a->temporal));
        su3_add(&plus[plane], splat(1), &minus[plane]);
        su3_scale(&plus[plane], splat(a->spatial));
        store_matrix(a->out, x, plane, &plus[plane]);
        store_matrix(a->out, x, 5 - plane, &dual);
    }
}

KERNEL(clover_planes, TRAITS(.flops = 160), OUT(out, MATRICES, ITEMS(6)), IN(blocks, CLOVER_BLOCKS),
       NUMBER(spatial), NUMBER(temporal))

typedef struct {
    lqcd_view out, earlier, links, planes;
    int projected;
} clover_force_args;

/* Each plaquette is a leaf of its four corners, so L enters at every corner of a staple. */
SITE_FN void clover_force(const clover_force_args *a, site x, real *sums)
{
    const int mu = x.item;
    su3 paths = su3_zero();
    ROLLED (k, 3) {
        UNROLLED_ON_GPU (side, 2) {
            const detour d = detour_from(&x, mu, k, side);
            const int plane = mu > d.nu ? mu * (mu - 1) / 2 + d.nu : d.nu * (d.nu - 1) / 2 + mu;
            const double sign = (mu > d.nu) == d.forward ? 1 : -1;
            const site beyond = neighbor(d.back, d.nu, +1);
            const detour_links u = links_of(&a->links, &d, mu);
            su3 corner = load_matrix_at(&a->planes, &x, plane), end = su3_mul(&corner, &u.out);
            corner = load_matrix_at(&a->planes, &d.across, plane);
            add_product(&end, 1, &u.out, &corner);
            su3 rest = su3_mul(&u.across, &u.back);
            add_product(&paths, sign, &end, &rest);
            rest = su3_mul(&u.out, &u.across);
            corner = load_matrix_at(&a->planes, d.forward ? &beyond : &d.back, plane);
            end = su3_mul(&corner, &u.back);
            corner = load_matrix_at(&a->planes, d.forward ? &d.back : &beyond, plane);
            add_product(&end, 1, &u.back, &corner);
            add_product(&paths, sign, &rest, &end);
        }
    }
    su3 force = link_derivative(&paths, &a->links, &x, -1.0 / 4, a->projected);
    store_force(&a->out, &a->earlier, &x, &force);
}

KERNEL(clover_force, TRAITS(.flops = 10400, .tuned = true, .depth = 1), OUT(out, MATRICES),
       IN(earlier, MATRICES, OPTIONAL), STENCIL(links, GAUGE_LINKS), STENCIL(planes, MATRICES, ITEMS(6)),
       CONSTANT(projected))
