/* Elementary functions of one complex number in double precision, with NumPy's branch cuts. */
#pragma once

#include "backend/types.h"
#include "site/codes.h"

SITE_FN lqcd_complex cartesian(double re, double im)
{
    const lqcd_complex z = {re, im};
    return z;
}

SITE_FN lqcd_complex complex_exp(lqcd_complex z)
{
    const double size = exp(z.re);
    return z.im == 0 ? cartesian(size, z.im) : cartesian(size * cos(z.im), size * sin(z.im));
}

SITE_FN lqcd_complex complex_log(lqcd_complex z)
{
    return cartesian(log(hypot(z.re, z.im)), atan2(z.im, z.re));
}

/* Neither part suffers a cancellation, so the root of a real number is real or imaginary. */
SITE_FN lqcd_complex complex_sqrt(lqcd_complex z)
{
    const double larger = sqrt(0.5 * hypot(z.re, z.im) + 0.5 * fabs(z.re));
    const double smaller = larger == 0 ? 0 : fabs(z.im) / (2 * larger);
    return z.re >= 0 ? cartesian(larger, copysign(smaller, z.im))
                     : cartesian(smaller, copysign(larger, z.im));
}

SITE_FN lqcd_complex complex_power(lqcd_complex z, lqcd_complex w)
{
    if (z.re == 0 && z.im == 0 && w.re > 0) return cartesian(0, 0);
    const lqcd_complex l = complex_log(z);
    return complex_exp(cartesian(w.re * l.re - w.im * l.im, w.re * l.im + w.im * l.re));
}

/* Scaled first, since |z|^2 may leave the range of a double. */
SITE_FN lqcd_complex complex_reciprocal(lqcd_complex z)
{
    const double size = fmax(fabs(z.re), fabs(z.im)), re = z.re / size, im = z.im / size;
    const double factor = 1 / (size * (re * re + im * im));
    return cartesian(factor * re, -factor * im);
}

/* `function` is one of the LQCD_SCALAR codes. */
SITE_FN lqcd_complex elementary(int function, lqcd_complex z, lqcd_complex exponent)
{
    z.im += 0; /* Arithmetic on real fields leaves zeros of either sign, which must not choose a branch. */
    if (function == LQCD_SCALAR_ABS) return cartesian(hypot(z.re, z.im), 0);
    if (function == LQCD_SCALAR_EXP) return complex_exp(z);
    if (function == LQCD_SCALAR_LOG) return complex_log(z);
    if (function == LQCD_SCALAR_SQRT) return complex_sqrt(z);
    return function == LQCD_SCALAR_POWER ? complex_power(z, exponent) : complex_reciprocal(z);
}
