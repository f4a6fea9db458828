/* The chain rule for a stout step U' = exp(Z) U, with Z = rho TA(staples U†).
 *
 * If F' is the force on U', and L the integral of exp(-s Z) F' exp(s Z) over 0 < s < 1, the force on U is
 * F' - [Z, L] - rho TA(L staples U†) + rho TA(changed U†). Here `changed` is the derivative of the staples
 * as every link moves by L U. */
#include "site/access.h"

#include "site/forces.h"

/* factor [a, b], for anti-Hermitian matrices. */
SITE_CALL su3 commutator(const su3 *a, const su3 *b, double factor)
{
    su3 product = su3_mul(a, b);
    su3_scale(&product, splat(2 * factor));
    return su3_antihermitian(&product);
}

/* L, as the sum over n of [., Z]^n F' / (n + 1)!. */
SITE_FN su3 mean_conjugate(const su3 *force, const su3 *exponent)
{
    enum { MOST_TERMS = 200 };
    const real negligible = su3_overlap(force, force) * splat(sizeof(scalar) == 8 ? 1e-32 : 1e-14);
    su3 sum = *force, term = *force;
    for (int n = 1; n < MOST_TERMS && any_lane(su3_overlap(&term, &term) > negligible); n++) {
        term = commutator(&term, exponent, 1.0 / (n + 1));
        su3_add(&sum, splat(1), &term);
    }
    return sum;
}

typedef struct {
    lqcd_view out, motion, links, force;
    double rho;
    lqcd_int dimensions; /* 3 for a step that leaves time out, or 4 */
} stout_own_force_args;

/* The first three terms, and the `motion` L U. */
SITE_FN void stout_own_force(const stout_own_force_args *a, site x, real *sums)
{
    const su3 staples = weighted_staples(&a->links, &x, x.item, 4, splat(1), splat(a->dimensions == 4));
    const su3 link = load_matrix(a->links, x, x.item);
    const su3 exponent = stout_exponent(&staples, &link, splat(a->rho));
    su3 force = load_matrix(a->force, x, x.item);
    const su3 mean = mean_conjugate(&force, &exponent), motion = su3_mul(&mean, &link);
    store_matrix(a->motion, x, x.item, &motion);
    su3 term = commutator(&mean, &exponent, 1);
    su3_add(&force, splat(1), &term);
    term = su3_mul(&mean, &staples);
    term = stout_exponent(&term, &link, splat(a->rho));
    su3_add(&force, splat(-1), &term);
    store_matrix(a->out, x, x.item, &force);
}

KERNEL(stout_own_force, TRAITS(.flops = 7500, .tuned = true, .depth = 1), OUT(out, MATRICES),
       OUT(motion, MATRICES), STENCIL(links, GAUGE_LINKS), IN(force, MATRICES), NUMBER(rho),
       INTEGER(dimensions))

typedef struct {
    lqcd_view out, earlier, links, motion;
    double rho;
    lqcd_int dimensions;
} stout_staple_force_args;

/* Adds the last term. */
SITE_FN void stout_staple_force(const stout_staple_force_args *a, site x, real *sums)
{
    su3 changed = su3_zero();
    const int planes = x.item < a->dimensions ? (int)a->dimensions - 1 : 0;
    ROLLED (k, planes) {
        UNROLLED_ON_GPU (side, 2) {
            const detour d = detour_from(&x, x.item, k, side);
            const detour_links u = links_of(&a->links, &d, x.item), moved = links_of(&a->motion, &d, x.item);
            su3 corner = su3_mul(&moved.out, &u.across);
            add_product(&corner, 1, &u.out, &moved.across);
            add_product(&changed, 1, &corner, &u.back);
            corner = su3_mul(&u.out, &u.across);
            add_product(&changed, 1, &corner, &moved.back);
        }
    }
    su3 force = closed_by_link(&changed, &a->links, &x, a->rho);
    store_force(&a->out, &a->earlier, &x, &force);
}

KERNEL(stout_staple_force, TRAITS(.flops = 6500, .tuned = true, .depth = 1), OUT(out, MATRICES),
       IN(earlier, MATRICES), STENCIL(links, GAUGE_LINKS), STENCIL(motion, MATRICES), NUMBER(rho),
       INTEGER(dimensions))
