/* Elementary functions of a scalar field, with NumPy's branch cuts. */
#include "site/access.h"

#include "site/codes.h"

SITE_FN cplx polar(real size, real angle)
{
    return angle == 0 ? cmake(size, angle) : cmake(size * cos(angle), size * sin(angle));
}

SITE_FN cplx complex_log(cplx z) { return cmake(log(hypot(z.re, z.im)), atan2(z.im, z.re)); }

/* Neither part suffers a cancellation, so the root of a real number is real or imaginary. */
SITE_FN cplx complex_sqrt(cplx z)
{
    const real larger = sqrt(0.5 * hypot(z.re, z.im) + 0.5 * fabs(z.re));
    const real smaller = larger == 0 ? 0 : fabs(z.im) / (2 * larger);
    return z.re >= 0 ? cmake(larger, copysign(smaller, z.im)) : cmake(smaller, copysign(larger, z.im));
}

SITE_FN cplx complex_power(cplx z, cplx exponent)
{
    if (z.re == 0 && z.im == 0 && exponent.re > 0) return czero();
    const cplx w = cmul(exponent, complex_log(z));
    return polar(exp(w.re), w.im);
}

/* Scaled first, since |z|^2 may leave the range of a double. */
SITE_FN cplx complex_reciprocal(cplx z)
{
    const real size = fmax(fabs(z.re), fabs(z.im));
    const cplx unit = cmake(z.re / size, z.im / size);
    return cscale(1 / (size * cnorm2(unit)), cconj(unit));
}

typedef struct {
    lqcd_view out, source;
    lqcd_complex exponent;
    int function;
} map_scalars_args;

SITE_FN void map_scalars(const map_scalars_args *a, site x, real *sums)
{
    cplx z = load_scalar(a->source, x, x.item);
    z.im += 0; /* Arithmetic on real fields leaves zeros of either sign, which must not choose a branch. */
    if (a->function == LQCD_SCALAR_ABS) z = creal_part(hypot(z.re, z.im));
    if (a->function == LQCD_SCALAR_EXP) z = polar(exp(z.re), z.im);
    if (a->function == LQCD_SCALAR_LOG) z = complex_log(z);
    if (a->function == LQCD_SCALAR_SQRT) z = complex_sqrt(z);
    if (a->function == LQCD_SCALAR_POWER) z = complex_power(z, complex_of(a->exponent));
    if (a->function == LQCD_SCALAR_RECIPROCAL) z = complex_reciprocal(z);
    store_scalar(a->out, x, x.item, z);
}

KERNEL(map_scalars, TRAITS(.flops = 100), OUT(out, SCALARS), IN(source, SCALARS), NUMBER(exponent),
       CONSTANT(function))
