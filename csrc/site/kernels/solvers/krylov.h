/* The vector updates of the Krylov methods. Each works out its own coefficients from sums that earlier
 * kernels left on the device, so that an iteration never waits for the host. krylov_args.h says what each
 * does. */
#include "site/access.h"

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

/* Makes the site function `name` from `name`_item, which works on `count` numbers of one item. */
#define OVER_COLUMN(name, field)                                                                             \
    SITE_FN void name(const name##_args *a, site x, real *sums)                                              \
    {                                                                                                        \
        EACH_IN_GROUP (member, a->group)                                                                     \
            WITH_SIZE_OF(a->field, name##_item, a, x, x.item * a->group + member, sums);                     \
    }

/* The same for a kernel that runs too seldom to repay a copy for spinors. */
#define SELDOM_OVER_COLUMN(name, field)                                                                      \
    SITE_FN void name(const name##_args *a, site x, real *sums)                                              \
    {                                                                                                        \
        EACH_IN_GROUP (member, a->group)                                                                     \
            name##_item(a->field.reals / 2, a, x, x.item * a->group + member, sums);                         \
    }

#define COLUMN_TRAITS(...) TRAITS(__VA_ARGS__, .only_from_c = true, .items_apart = true)

/* field += c other, which `sum` gets too. */
SITE_FN void add_to_field(int count, cplx *sum, lqcd_view field, site x, int item, cplx c, const cplx *other)
{
    load_numbers(sum, count, field, x, item);
    add_multiple(count, sum, c, other);
    store_numbers(field, x, item, sum, count);
}

SITE_FN void sum_probe_products(int count, real *sums, lqcd_view probe, site x, int item, const cplx *v)
{
    cplx numbers[MAX_NUMBERS];
    if (is_present(probe)) {
        load_numbers(numbers, count, probe, x, item);
        sum_products(count, sums, numbers, v);
    } else {
        sum_norm(count, sums, v);
    }
}

SITE_FN void column_products_item(int count, const column_products_args *a, site x, int item, real *sums)
{
    cplx v[MAX_NUMBERS];
    load_numbers(v, count, a->v, x, item);
    sum_probe_products(count, sums, a->probe, x, item, v);
}

OVER_COLUMN(column_products, v)
KERNEL(column_products, COLUMN_TRAITS(.flops = 144, .sums = 3), IN(v, ANY_SIZE),
       IN(probe, ANY_SIZE, OPTIONAL), CONSTANT(group))

SITE_FN void add_shift_item(int count, const add_shift_args *a, site x, int item, real *sums)
{
    cplx v[MAX_NUMBERS], p[MAX_NUMBERS];
    load_numbers(v, count, a->v, x, item);
    load_numbers(p, count, a->p, x, item);
    add_real_multiple(count, v, splat(a->shift), p);
    sum_probe_products(count, sums, a->probe, x, item, v);
    store_numbers(a->v, x, item, v, count);
}

OVER_COLUMN(add_shift, v)
KERNEL(add_shift, COLUMN_TRAITS(.flops = 192, .sums = 3), INOUT(v, ANY_SIZE), IN(p, ANY_SIZE),
       IN(probe, ANY_SIZE, OPTIONAL), CONSTANT(group))

SITE_FN void collect_correction_item(int count, const collect_correction_args *a, site x, int item,
                                     real *sums)
{
    cplx sum[MAX_NUMBERS], correction[MAX_NUMBERS];
    if (is_present(a->earlier))
        load_numbers(sum, count, a->earlier, x, item);
    else
        zero_numbers(count, sum);
    load_numbers(correction, count, a->correction, x, item);
    add_real_multiple(count, sum, splat(a->factors ? a->factors[x.item] : 1), correction);
    store_numbers(a->out, x, item, sum, count);
    zero_numbers(count, correction);
    store_numbers(a->correction, x, item, correction, count);
}

SELDOM_OVER_COLUMN(collect_correction, out)
KERNEL(collect_correction, COLUMN_TRAITS(.flops = 48), OUT(out, ANY_SIZE), IN(earlier, ANY_SIZE, OPTIONAL),
       INOUT(correction, ANY_SIZE), CONSTANT(group))

SITE_FN void replace_residual_item(int count, const replace_residual_args *a, site x, int item, real *sums)
{
    cplx r[MAX_NUMBERS], other[MAX_NUMBERS], p[MAX_NUMBERS];
    load_numbers(r, count, a->b, x, item);
    if (is_present(a->image)) {
        load_numbers(other, count, a->image, x, item);
        add_real_multiple(count, r, splat(-1), other);
    }
    scale_numbers(count, r, splat(a->scales ? real_quotient(1, a->scales[x.item]) : 1));
    if (is_present(a->p)) {
        load_numbers(other, count, a->r, x, item);
        add_real_multiple(count, other, splat(-1), r);
        add_to_field(count, p, a->p, x, item, creal_part(splat(-1)), other);
    }
    sum_probe_products(count, sums, a->shadow, x, item, r);
    store_numbers(a->r, x, item, r, count);
}

SELDOM_OVER_COLUMN(replace_residual, r)
KERNEL(replace_residual, COLUMN_TRAITS(.flops = 300, .sums = 3), INOUT(r, ANY_SIZE),
       INOUT(p, ANY_SIZE, OPTIONAL), IN(b, ANY_SIZE), IN(image, ANY_SIZE, OPTIONAL),
       IN(shadow, ANY_SIZE, OPTIONAL), CONSTANT(group))

SITE_FN double cg_old_norm(cg_alpha_terms terms, site x)
{
    return terms.preconditioned ? terms.old_r[x.item].re : terms.old_r[x.item].norm2;
}

SITE_FN real cg_alpha(cg_alpha_terms terms, site x)
{
    return splat(real_quotient(cg_old_norm(terms, x), terms.p_v[x.item].re));
}

SITE_FN void cg_residual_item(int count, const cg_residual_args *a, site x, int item, real *sums)
{
    cplx change[MAX_NUMBERS], r[MAX_NUMBERS];
    load_numbers(change, count, a->v, x, item);
    load_numbers(r, count, a->r, x, item);
    scale_numbers(count, change, -cg_alpha(a->alpha, x));
    add_real_multiple(count, r, splat(1), change);
    sum_products(count, sums, change, r);
    store_numbers(a->r, x, item, r, count);
}

OVER_COLUMN(cg_residual, r)
KERNEL(cg_residual, COLUMN_TRAITS(.flops = 192, .sums = 3), INOUT(r, ANY_SIZE), IN(v, ANY_SIZE),
       CONSTANT(group))

/* field += c other, if there is such a field. */
SITE_FN void add_if_present(int count, lqcd_view field, site x, int item, real c, const cplx *other)
{
    if (!is_present(field)) return;
    cplx sum[MAX_NUMBERS];
    load_numbers(sum, count, field, x, item);
    add_real_multiple(count, sum, c, other);
    store_numbers(field, x, item, sum, count);
}

SITE_FN void cg_direction_item(int count, const cg_direction_args *a, site x, int item, real *sums)
{
    const real alpha = cg_alpha(a->alpha, x);
    const real beta = splat(real_quotient(CG_BETA_NUMERATOR(a->new_r[x.item]), cg_old_norm(a->alpha, x)));
    cplx r[MAX_NUMBERS], p[MAX_NUMBERS];
    load_numbers(r, count, a->r, x, item);
    load_numbers(p, count, a->p, x, item);
    add_if_present(count, a->x, x, item, alpha, p);
    if (is_present(a->lag)) add_if_present(count, a->lag, x, item, -alpha * splat(a->lag_weights[x.item]), p);
    add_real_multiple(count, r, beta, p);
    sum_norm(count, sums, r);
    store_numbers(a->p, x, item, r, count);
}

OVER_COLUMN(cg_direction, r)
KERNEL(cg_direction, COLUMN_TRAITS(.flops = 144, .sums = 3), INOUT(p, ANY_SIZE), INOUT(x, ANY_SIZE, OPTIONAL),
       INOUT(lag, ANY_SIZE, OPTIONAL), IN(r, ANY_SIZE), CONSTANT(group))

SITE_FN void lanczos_step_item(int count, const lanczos_step_args *a, site x, int item, real *sums)
{
    cplx next[MAX_NUMBERS], current[MAX_NUMBERS], earlier[MAX_NUMBERS];
    load_numbers(next, count, a->image, x, item);
    load_numbers(current, count, a->current, x, item);
    load_numbers(earlier, count, a->earlier, x, item);
    const double inverse = real_quotient(1, a->current_image[x.item].re);
    scale_numbers(count, next, splat(a->of_image * inverse));
    add_real_multiple(count, next, splat(-a->of_earlier * inverse), earlier);
    add_real_multiple(count, next, splat(-a->of_current), current);
    sum_norm(count, sums, next);
    store_numbers(a->next, x, item, next, count);
}

OVER_COLUMN(lanczos_step, next)
KERNEL(lanczos_step, COLUMN_TRAITS(.flops = 168, .sums = 3), OUT(next, ANY_SIZE), IN(current, ANY_SIZE),
       IN(earlier, ANY_SIZE), IN(image, ANY_SIZE), CONSTANT(group))

SITE_FN void advance_shifted(int count, const shifted_directions_args *a, site x)
{
    const int group = (int)a->group, shift = x.item / group, member = x.item - shift * group;
    const lqcd_shifted_steps *steps = &a->steps[shift];
    cplx solution[MAX_NUMBERS], p[MAX_NUMBERS], r[MAX_NUMBERS];
    load_numbers(solution, count, a->x, x, x.item);
    load_numbers(p, count, a->p, x, x.item);
    add_real_multiple(count, solution, splat(steps->x.of_p), p);
    scale_numbers(count, p, splat(steps->p.of_p));
    for (int j = 0; j < a->kept; j++) {
        load_numbers(r, count, a->r, x, j * group + member);
        add_real_multiple(count, solution, splat(steps->x.of_r[j]), r);
        add_real_multiple(count, p, splat(steps->p.of_r[j]), r);
    }
    store_numbers(a->x, x, x.item, solution, count);
    store_numbers(a->p, x, x.item, p, count);
}

SITE_FN void shifted_directions(const shifted_directions_args *a, site x, real *sums)
{
    WITH_SIZE_OF(a->r, advance_shifted, a, x);
}

KERNEL(shifted_directions, TRAITS(.flops = 96, .only_from_c = true), INOUT(p, ANY_SIZE), INOUT(x, ANY_SIZE),
       IN(r, ANY_SIZE, ITEMS(1)), INTEGER(kept), INTEGER(group))

SITE_FN cplx bicgstab_alpha(bicgstab_products of, site x)
{
    return complex_of(quotient(overlap_of(of.shadow_old_r[x.item]), overlap_of(of.shadow_v[x.item])));
}

SITE_FN void bicgstab_half_step_item(int count, const bicgstab_half_step_args *a, site x, int item,
                                     real *sums)
{
    cplx v[MAX_NUMBERS], s[MAX_NUMBERS];
    load_numbers(v, count, a->v, x, item);
    add_to_field(count, s, a->r, x, item, cneg(bicgstab_alpha(a->products, x)), v);
}

OVER_COLUMN(bicgstab_half_step, r)
KERNEL(bicgstab_half_step, COLUMN_TRAITS(.flops = 96), INOUT(r, ANY_SIZE), IN(v, ANY_SIZE), CONSTANT(group))

SITE_FN void bicgstab_residual_item(int count, const bicgstab_residual_args *a, site x, int item, real *sums)
{
    const cplx alpha = bicgstab_alpha(a->products, x),
               omega = complex_of(best_multiple(a->products.s_t[x.item]));
    cplx solution[MAX_NUMBERS], r[MAX_NUMBERS], p[MAX_NUMBERS], t[MAX_NUMBERS];
    load_numbers(solution, count, a->x, x, item);
    load_numbers(r, count, a->r, x, item);
    load_numbers(p, count, a->p, x, item);
    load_numbers(t, count, a->t, x, item);
    add_multiple(count, solution, alpha, p);
    add_multiple(count, solution, omega, r);
    add_multiple(count, r, cneg(omega), t);
    sum_probe_products(count, sums, a->shadow, x, item, r);
    store_numbers(a->x, x, item, solution, count);
    store_numbers(a->r, x, item, r, count);
}

OVER_COLUMN(bicgstab_residual, r)
KERNEL(bicgstab_residual, COLUMN_TRAITS(.flops = 432, .sums = 3), INOUT(r, ANY_SIZE), INOUT(x, ANY_SIZE),
       IN(p, ANY_SIZE), IN(t, ANY_SIZE), IN(shadow, ANY_SIZE), CONSTANT(group))

SITE_FN void bicgstab_direction_item(int count, const bicgstab_direction_args *a, site x, int item,
                                     real *sums)
{
    const bicgstab_products of = a->products;
    const lqcd_complex beta_omega =
        quotient(overlap_of(of.shadow_new_r[x.item]), overlap_of(of.shadow_v[x.item]));
    const cplx beta = complex_of(quotient(beta_omega, best_multiple(of.s_t[x.item])));
    cplx next[MAX_NUMBERS], p[MAX_NUMBERS], v[MAX_NUMBERS];
    load_numbers(next, count, a->r, x, item);
    load_numbers(p, count, a->p, x, item);
    load_numbers(v, count, a->v, x, item);
    add_multiple(count, next, beta, p);
    add_multiple(count, next, cneg(complex_of(beta_omega)), v);
    store_numbers(a->p, x, item, next, count);
}

OVER_COLUMN(bicgstab_direction, r)
KERNEL(bicgstab_direction, COLUMN_TRAITS(.flops = 192), INOUT(p, ANY_SIZE), IN(r, ANY_SIZE), IN(v, ANY_SIZE),
       CONSTANT(group))

SITE_FN void gcr_orthogonalise_item(int count, const gcr_orthogonalise_args *a, site x, int item, real *sums)
{
    const cplx c = cscale(splat(real_quotient(-1, a->old_v_norm[x.item].norm2)),
                          complex_of(overlap_of(a->old_v_v[x.item])));
    cplx old_p[MAX_NUMBERS], old_v[MAX_NUMBERS], p[MAX_NUMBERS], v[MAX_NUMBERS];
    load_numbers(old_p, count, a->old_p, x, item);
    load_numbers(old_v, count, a->old_v, x, item);
    add_to_field(count, p, a->p, x, item, c, old_p);
    add_to_field(count, v, a->v, x, item, c, old_v);
    sum_probe_products(count, sums, a->probe, x, item, v);
}

OVER_COLUMN(gcr_orthogonalise, v)
KERNEL(gcr_orthogonalise, COLUMN_TRAITS(.flops = 336, .sums = 3), INOUT(v, ANY_SIZE), INOUT(p, ANY_SIZE),
       IN(old_v, ANY_SIZE), IN(old_p, ANY_SIZE), IN(probe, ANY_SIZE), CONSTANT(group))

SITE_FN void minimal_residual_item(int count, const minimal_residual_args *a, site x, int item, real *sums)
{
    const cplx alpha = complex_of(best_multiple(a->r_v[x.item]));
    cplx p[MAX_NUMBERS], v[MAX_NUMBERS], solution[MAX_NUMBERS], r[MAX_NUMBERS];
    load_numbers(p, count, a->p, x, item);
    load_numbers(v, count, a->v, x, item);
    add_to_field(count, solution, a->x, x, item, alpha, p);
    add_to_field(count, r, a->r, x, item, cneg(alpha), v);
    sum_norm(count, sums, r);
}

OVER_COLUMN(minimal_residual, r)
KERNEL(minimal_residual, COLUMN_TRAITS(.flops = 240, .sums = 3), INOUT(r, ANY_SIZE), INOUT(x, ANY_SIZE),
       IN(p, ANY_SIZE), IN(v, ANY_SIZE), CONSTANT(group))
