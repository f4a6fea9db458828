/* Fat links, by three levels of staples, and their derivative by the links at the staples' sides.
 *
 * S_k X is the pair of staples round X_mu, which step aside along the k-th of the other directions. With
 * (j, k, m) any order of those three, the levels are
 *
 *     first_k  = S_k X
 *     second_k = own X + twice first_k + beside (first_j + first_m) + stapled (S_j first_m + S_m first_j)
 *     fat      = own X + sum_k S_k second_k
 *
 * so 24 staples for each link give its 78 paths and Lepage's. The first two levels have item 3 mu + k. */
#include "site/access.h"

#include "site/forces.h"

#define STAPLE_LEVEL REALS(18), ITEMS(12)

SITE_FN int other_direction(int mu, int k) { return (mu + 1 + k) % 4; }

/* One item of a field. */
typedef struct {
    const lqcd_view *field;
    int item;
} matrices;

SITE_FN matrices item_of(const lqcd_view *field, int item)
{
    const matrices m = {field, item};
    return m;
}

SITE_FN void add_matrix(su3 *sum, double factor, matrices m, const site *x)
{
    const su3 term = load_matrix_at(m.field, x, m.item);
    su3_add(sum, splat(factor), &term);
}

/* Adds both staples from x to x + mu that step aside along nu, with each of their legs from its own field. */
SITE_CALL void add_staples(su3 *sum, const site *x, int mu, int nu, matrices out, matrices across,
                           matrices back)
{
    UNROLLED_ON_GPU (side, 2) {
        const detour d = detour_from(x, mu, nu - (nu > mu), side);
        const su3 first = load_matrix_at(out.field, &d.out, out.item);
        const su3 second = load_matrix_at(across.field, &d.across, across.item);
        const su3 corner = d.forward ? su3_mul(&first, &second) : su3_adjoint_mul(&first, &second);
        const su3 third = load_matrix_at(back.field, &d.back, back.item);
        const su3 path = d.forward ? su3_mul_adjoint(&corner, &third) : su3_mul(&corner, &third);
        su3_add(sum, splat(1), &path);
    }
}

/* sum += S_k across */
SITE_FN void add_stapled(su3 *sum, const lqcd_view *links, const site *x, int mu, int k, matrices across)
{
    const int nu = other_direction(mu, k);
    add_staples(sum, x, mu, nu, item_of(links, nu), across, item_of(links, nu));
}

typedef struct {
    lqcd_view out, links, middle;
} first_staples_args;

SITE_FN void first_staples(const first_staples_args *a, site x, real *sums)
{
    const int mu = x.item / 3;
    su3 sum = su3_zero();
    add_stapled(&sum, &a->links, &x, mu, x.item % 3, item_of(&a->middle, mu));
    store_matrix(a->out, x, x.item, &sum);
}

KERNEL(first_staples, TRAITS(.flops = 828, .tuned = true, .depth = 1), OUT(out, STAPLE_LEVEL),
       STENCIL(links, GAUGE_LINKS), STENCIL(middle, GAUGE_LINKS))

typedef struct {
    lqcd_view out, links, middle, first;
    double own, twice, beside, stapled;
} second_staples_args;

SITE_FN void second_staples(const second_staples_args *a, site x, real *sums)
{
    const int mu = x.item / 3, k = x.item % 3;
    su3 sum = su3_zero();
    ROLLED (i, 2)
        add_stapled(&sum, &a->links, &x, mu, (k + 1 + i) % 3, item_of(&a->first, 3 * mu + (k + 2 - i) % 3));
    su3_scale(&sum, splat(a->stapled));
    ROLLED (j, 3) add_matrix(&sum, j == k ? a->twice : a->beside, item_of(&a->first, 3 * mu + j), &x);
    add_matrix(&sum, a->own, item_of(&a->middle, mu), &x);
    store_matrix(a->out, x, x.item, &sum);
}

KERNEL(second_staples, TRAITS(.flops = 1820, .tuned = true, .depth = 1), OUT(out, STAPLE_LEVEL),
       STENCIL(links, GAUGE_LINKS), IN(middle, GAUGE_LINKS),
       STENCIL(first, STAPLE_LEVEL, .keeps_ghosts = true), NUMBER(own), NUMBER(twice), NUMBER(beside),
       NUMBER(stapled))

typedef struct {
    lqcd_view out, links, middle, second;
    double own;
} third_staples_args;

SITE_FN void third_staples(const third_staples_args *a, site x, real *sums)
{
    const int mu = x.item;
    su3 sum = su3_zero();
    ROLLED (k, 3) add_stapled(&sum, &a->links, &x, mu, k, item_of(&a->second, 3 * mu + k));
    add_matrix(&sum, a->own, item_of(&a->middle, mu), &x);
    store_matrix(a->out, x, mu, &sum);
}

KERNEL(third_staples, TRAITS(.flops = 2520, .tuned = true, .depth = 1), OUT(out, REALS(18)),
       STENCIL(links, GAUGE_LINKS), IN(middle, GAUGE_LINKS),
       STENCIL(second, STAPLE_LEVEL, .keeps_ghosts = true), NUMBER(own))

typedef struct {
    lqcd_view out, earlier, links, left, right;
    double factor;
    int crossed;
} side_gradient_args;

/* earlier + factor times the gradient, by the links at the sides, of the sum over mu and k of
 * Re <left_mu, S_k right_mu_k>, or if `crossed` of Re <left_mu_j, S_k right_mu_m> for both (j, m). */
SITE_FN void side_gradient(const side_gradient_args *a, site x, real *sums)
{
    const int nu = x.item, terms = a->crossed ? 2 : 1;
    su3 sum = su3_zero();
    ROLLED (n, 3 * terms) {
        const int k = n / terms, turn = n % terms, mu = other_direction(nu, 2 - k);
        const matrices left = item_of(&a->left, a->crossed ? 3 * mu + (k + 1 + turn) % 3 : mu);
        const matrices right = item_of(&a->right, 3 * mu + (a->crossed ? (k + 2 - turn) % 3 : k));
        add_staples(&sum, &x, nu, mu, left, item_of(&a->links, nu), right);
        add_staples(&sum, &x, nu, mu, right, item_of(&a->links, nu), left);
    }
    su3_scale(&sum, splat(a->factor));
    store_force(&a->out, &a->earlier, &x, &sum);
}

KERNEL(side_gradient, TRAITS(.flops = 6600, .tuned = true, .depth = 1), OUT(out, REALS(18)),
       IN(earlier, REALS(18), OPTIONAL), STENCIL(links, GAUGE_LINKS), STENCIL(left, GAUGE_LINKS),
       STENCIL(right, STAPLE_LEVEL, .keeps_ghosts = true), NUMBER(factor), CONSTANT(crossed))
