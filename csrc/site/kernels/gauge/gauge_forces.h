/* The forces of gauge actions. */
#include "site/access.h"

#include "site/forces.h"

typedef struct {
    lqcd_view out, links;
    double plaquette, rectangle;         /* the coefficients of 1 - Re tr / 3 */
    loop_weights plaquettes, rectangles; /* and factors for them */
} plaquette_force_args;

SITE_FN void plaquette_force(const plaquette_force_args *a, site x, real *sums)
{
    const su3 staples = action_staples(&a->links, &x, x.item, &a->plaquettes);
    const su3 force = closed_by_link(&staples, &a->links, &x, a->plaquette / 6);
    store_matrix(a->out, x, x.item, &force);
}

KERNEL(plaquette_force, TRAITS(.flops = 2700, .tuned = true, .depth = 1), OUT(out, MATRICES),
       STENCIL(links, GAUGE_LINKS), NUMBER(plaquette), NUMBER(plaquettes))

typedef plaquette_force_args improved_force_args;

SITE_CALL su3 oriented_staple(const lqcd_view *links, const site *x, int mu, int nu, int step, bool along_mu)
{
    su3 path = staple(*links, *x, mu, nu, step);
    orient(&path, along_mu);
    return path;
}

/* A rectangle's five links are a detour with one of its three links replaced by a staple. */
SITE_FN void improved_force(const improved_force_args *a, site x, real *sums)
{
    const int mu = x.item;
    su3 paths = su3_zero();
    ROLLED (k, 3) {
        UNROLLED_ON_GPU (side, 2) {
            const detour d = detour_from(&x, mu, k, side);
            const detour_links u = links_of(&a->links, &d, mu);
            const real along_link = rectangle_weight(&a->rectangles, x, mu, d.nu);
            const su3 long_across = oriented_staple(&a->links, &d.across, mu, d.nu, 1 - 2 * side, true);
            su3 tail = su3_mul(&long_across, &u.back);
            su3_scale(&tail, rectangle_weight(&a->rectangles, x, d.nu, mu));
            su3 long_back = oriented_staple(&a->links, &d.back, d.nu, mu, +1, !d.forward);
            su3_scale(&long_back, along_link);
            add_product(&tail, 1, &u.across, &long_back);
            add_product(&paths, a->rectangle, &u.out, &tail);
            tail = su3_mul(&u.across, &u.back);
            su3 head = oriented_staple(&a->links, &d.out, d.nu, mu, -1, d.forward);
            su3_scale(&head, splat(a->rectangle) * along_link);
            su3_add(&head, splat(a->plaquette) * plaquette_weight(&a->plaquettes, x, mu, d.nu), &u.out);
            add_product(&paths, 1, &head, &tail);
        }
    }
    const su3 force = closed_by_link(&paths, &a->links, &x, 1.0 / 6);
    store_matrix(a->out, x, mu, &force);
}

KERNEL(improved_force, TRAITS(.flops = 14000, .tuned = true, .depth = 2), OUT(out, MATRICES),
       STENCIL(links, GAUGE_LINKS), NUMBER(plaquette), NUMBER(rectangle), NUMBER(plaquettes),
       NUMBER(rectangles))

typedef struct {
    lqcd_view out, force, links, tail;
    lqcd_int mu, step;
    double coefficient;
} prepend_link_args;

/* For loops of any shape: out(x) = L tail(x + step mu), where L is the link of that step and an absent
 * tail is 1. With `force`, the tail is a loop whose last step is this one. That step then moves to the
 * front, and its link gets the force of coefficient (1 - Re tr / 3). */
SITE_FN void prepend_link(const prepend_link_args *a, site x, real *sums)
{
    const int mu = (int)a->mu;
    const bool forward = a->step > 0;
    const site y = neighbor(x, mu, (int)a->step);
    su3 link = load_matrix(a->links, forward ? x : y, mu);
    orient(&link, forward);
    su3 path = is_present(a->tail) ? load_matrix(a->tail, y, 0) : su3_identity();
    path = su3_mul(&link, &path);
    if (is_present(a->force)) {
        path = su3_mul_adjoint(&path, &link);
        su3 loop = forward ? path : load_matrix(a->tail, x, 0), force = load_matrix(a->force, x, mu);
        loop = su3_traceless_antihermitian(&loop);
        su3_add(&force, splat(forward ? -a->coefficient / 6 : a->coefficient / 6), &loop);
        store_matrix(a->force, x, mu, &force);
    }
    store_matrix(a->out, x, 0, &path);
}

KERNEL(prepend_link, TRAITS(.flops = 450, .depth = 1), OUT(out, MATRICES),
       INOUT(force, MATRICES, ITEMS(4), OPTIONAL), STENCIL(links, GAUGE_LINKS),
       STENCIL(tail, MATRICES, OPTIONAL), INTEGER(mu), INTEGER(step), NUMBER(coefficient))
