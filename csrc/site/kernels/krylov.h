/* The vector updates of the Krylov methods. Each works out its own coefficients from sums that earlier
 * kernels left on the device, so that an iteration never waits for the host. */
#include "site/krylov_args.h"

/* A quotient whose denominator is 0 counts as 0: that column has converged, or will start afresh. */
SITE_FN lqcd_complex quotient(lqcd_complex a, lqcd_complex b)
{
    const double norm2 = b.re * b.re + b.im * b.im, inverse = norm2 == 0 ? 0 : 1 / norm2;
    const lqcd_complex z = {(a.re * b.re + a.im * b.im) * inverse, (a.im * b.re - a.re * b.im) * inverse};
    return z;
}

SITE_FN double real_quotient(double a, double b) { return b == 0 ? 0 : a / b; }

SITE_FN lqcd_complex overlap_of(lqcd_products sums)
{
    const lqcd_complex z = {sums.re, sums.im};
    return z;
}

/* The c that minimises |probe - c v|. */
SITE_FN lqcd_complex best_multiple(lqcd_products sums)
{
    const double inverse = real_quotient(1, sums.norm2);
    const lqcd_complex z = {sums.re * inverse, -sums.im * inverse};
    return z;
}

/* field += c other, which is returned. */
SITE_FN spinor add_to_field(lqcd_view field, site x, int item, cplx c, const spinor *other)
{
    spinor psi = load_spinor(field, x, item);
    spinor_add(&psi, c, other);
    store_spinor(field, x, item, &psi);
    return psi;
}

SITE_FN void add_probe_products(real *sums, const krylov_args *a, site x, int item, const spinor *v)
{
    if (is_present(a->probe)) {
        const spinor probe = load_spinor(a->probe, x, item);
        add_spinor_products(sums, &probe, v);
    } else {
        add_spinor_norm(sums, v);
    }
}

typedef krylov_args column_products_args, add_columns_args, replace_residual_args, cg_residual_args,
    cg_direction_args, shifted_directions_args, bicgstab_half_step_args, bicgstab_residual_args,
    bicgstab_direction_args, gcr_orthogonalise_args, gcr_residual_args;

SITE_FN void column_products(const krylov_args *a, site x, real *sums)
{
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        const spinor v = load_spinor(a->v, x, item);
        add_probe_products(sums, a, x, item, &v);
    }
}

KERNEL(column_products, TRAITS(.flops = 144, .sums = 3), IN(v), IN(probe), CONSTANT(flavours))

/* x = t + factor v, with t optional. Then v = 0, as it has been used up. */
SITE_FN void add_columns(const krylov_args *a, site x, real *sums)
{
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        spinor sum = spinor_zero();
        if (is_present(a->t)) sum = load_spinor(a->t, x, item);
        const spinor v = load_spinor(a->v, x, item), zero = spinor_zero();
        spinor_add_real(&sum, splat(a->factors[x.item]), &v);
        store_spinor(a->x, x, item, &sum);
        store_spinor(a->v, x, item, &zero);
    }
}

KERNEL(add_columns, TRAITS(.flops = 48), OUT(x), IN(t), INOUT(v), CONSTANT(flavours))

/* r = (t - v) / factor, the true residual. The direction p, if given, is r plus earlier vectors, and follows.
 */
SITE_FN void replace_residual(const krylov_args *a, site x, real *sums)
{
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        spinor r = load_spinor(a->t, x, item);
        if (is_present(a->v)) {
            const spinor v = load_spinor(a->v, x, item);
            spinor_add_real(&r, splat(-1), &v);
        }
        spinor_scale(&r, splat(real_quotient(1, a->factors[x.item])), &r);
        if (is_present(a->p)) {
            spinor excess = load_spinor(a->r, x, item);
            spinor_add_real(&excess, splat(-1), &r);
            add_to_field(a->p, x, item, creal_part(splat(-1)), &excess);
        }
        add_probe_products(sums, a, x, item, &r);
        store_spinor(a->r, x, item, &r);
    }
}

KERNEL(replace_residual, TRAITS(.flops = 300, .sums = 3), INOUT(r), INOUT(p), IN(t), IN(v), IN(probe),
       CONSTANT(flavours))

SITE_FN real cg_alpha(const krylov_args *a, site x)
{
    return splat(real_quotient(a->before[x.item].norm2, a->first[x.item].re));
}

/* r -= alpha v. The first sum is <r, its change>, for Polak and Ribiere's beta, which bears rounding better.
 */
SITE_FN void cg_residual(const krylov_args *a, site x, real *sums)
{
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        spinor change = load_spinor(a->v, x, item), r = load_spinor(a->r, x, item);
        spinor_scale(&change, -cg_alpha(a, x), &change);
        spinor_add_real(&r, splat(1), &change);
        add_spinor_products(sums, &change, &r);
        store_spinor(a->r, x, item, &r);
    }
}

KERNEL(cg_residual, TRAITS(.flops = 192, .sums = 3), INOUT(r), IN(v), CONSTANT(flavours))

/* x += alpha p, then p = zeta r + beta p. */
SITE_FN void advance_direction(const krylov_args *a, site x, int f, int r_item, real alpha, real zeta,
                               real beta)
{
    const int item = x.item * a->flavours + f;
    spinor p = load_spinor(a->p, x, item), solution = load_spinor(a->x, x, item);
    const spinor r = load_spinor(a->r, x, r_item);
    spinor_add_real(&solution, alpha, &p);
    store_spinor(a->x, x, item, &solution);
    spinor_scale(&p, beta, &p);
    spinor_add_real(&p, zeta, &r);
    store_spinor(a->p, x, item, &p);
}

SITE_FN void cg_direction(const krylov_args *a, site x, real *sums)
{
    const real beta = splat(real_quotient(CG_BETA_NUMERATOR(a->now[x.item]), a->before[x.item].norm2));
    UNROLLED_ON_GPU (f, a->flavours)
        advance_direction(a, x, f, x.item * a->flavours + f, cg_alpha(a, x), splat(1), beta);
}

KERNEL(cg_direction, TRAITS(.flops = 96), INOUT(p), INOUT(x), IN(r), CONSTANT(flavours))

/* The same for multi-shift CG: an item is a shift, with its alpha, zeta and beta in `factors`. */
SITE_FN void shifted_directions(const krylov_args *a, site x, real *sums)
{
    const double *factors = a->factors + 3 * (lqcd_int)x.item;
    UNROLLED_ON_GPU (f, a->flavours)
        advance_direction(a, x, f, f, splat(factors[0]), splat(factors[1]), splat(factors[2]));
}

KERNEL(shifted_directions, TRAITS(.flops = 120), INOUT(p), INOUT(x), IN(r), CONSTANT(flavours))

/* `before` holds <shadow, r>, `first` <shadow, v = A p>, and `second` <s, t = A s> with |t|^2. */
SITE_FN lqcd_complex bicgstab_alpha(const krylov_args *a, site x)
{
    return quotient(overlap_of(a->before[x.item]), overlap_of(a->first[x.item]));
}

/* r becomes s = r - alpha v. */
SITE_FN void bicgstab_half_step(const krylov_args *a, site x, real *sums)
{
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        const spinor v = load_spinor(a->v, x, item);
        add_to_field(a->r, x, item, cneg(complex_of(bicgstab_alpha(a, x))), &v);
    }
}

KERNEL(bicgstab_half_step, TRAITS(.flops = 96), INOUT(r), IN(v), CONSTANT(flavours))

/* x += alpha p + omega s, and r = s - omega t. */
SITE_FN void bicgstab_residual(const krylov_args *a, site x, real *sums)
{
    const cplx alpha = complex_of(bicgstab_alpha(a, x)), omega = complex_of(best_multiple(a->second[x.item]));
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        spinor solution = load_spinor(a->x, x, item), r = load_spinor(a->r, x, item);
        const spinor p = load_spinor(a->p, x, item), t = load_spinor(a->t, x, item);
        spinor_add(&solution, alpha, &p);
        spinor_add(&solution, omega, &r);
        spinor_add(&r, cneg(omega), &t);
        add_probe_products(sums, a, x, item, &r);
        store_spinor(a->x, x, item, &solution);
        store_spinor(a->r, x, item, &r);
    }
}

KERNEL(bicgstab_residual, TRAITS(.flops = 432, .sums = 3), INOUT(r), INOUT(x), IN(p), IN(t), IN(probe),
       CONSTANT(flavours))

/* p = r + beta (p - omega v), where beta omega = <shadow, r> / <shadow, v>. */
SITE_FN void bicgstab_direction(const krylov_args *a, site x, real *sums)
{
    const lqcd_complex beta_omega = quotient(overlap_of(a->now[x.item]), overlap_of(a->first[x.item]));
    const cplx beta = complex_of(quotient(beta_omega, best_multiple(a->second[x.item])));
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        spinor next = load_spinor(a->r, x, item);
        const spinor p = load_spinor(a->p, x, item), v = load_spinor(a->v, x, item);
        spinor_add(&next, beta, &p);
        spinor_add(&next, cneg(complex_of(beta_omega)), &v);
        store_spinor(a->p, x, item, &next);
    }
}

KERNEL(bicgstab_direction, TRAITS(.flops = 192), INOUT(p), IN(r), IN(v), CONSTANT(flavours))

/* Takes from v = A p its component along an earlier r = A t, and from p the same multiple of t.
 * `now` holds <r, v>, and `before` |r|^2. */
SITE_FN void gcr_orthogonalise(const krylov_args *a, site x, real *sums)
{
    const cplx c =
        cscale(splat(real_quotient(-1, a->before[x.item].norm2)), complex_of(overlap_of(a->now[x.item])));
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        const spinor t = load_spinor(a->t, x, item), r = load_spinor(a->r, x, item);
        add_to_field(a->p, x, item, c, &t);
        const spinor v = add_to_field(a->v, x, item, c, &r);
        add_probe_products(sums, a, x, item, &v);
    }
}

KERNEL(gcr_orthogonalise, TRAITS(.flops = 336, .sums = 3), INOUT(v), INOUT(p), IN(r), IN(t), IN(probe),
       CONSTANT(flavours))

/* The step along p, with v = A p, that leaves the smallest residual. `first` holds <r, v> and |v|^2. */
SITE_FN void gcr_residual(const krylov_args *a, site x, real *sums)
{
    const cplx alpha = complex_of(best_multiple(a->first[x.item]));
    UNROLLED_ON_GPU (f, a->flavours) {
        const int item = x.item * a->flavours + f;
        const spinor p = load_spinor(a->p, x, item), v = load_spinor(a->v, x, item);
        add_to_field(a->x, x, item, alpha, &p);
        const spinor r = add_to_field(a->r, x, item, cneg(alpha), &v);
        add_spinor_norm(sums, &r);
    }
}

KERNEL(gcr_residual, TRAITS(.flops = 240, .sums = 3), INOUT(r), INOUT(x), IN(p), IN(v), CONSTANT(flavours))
