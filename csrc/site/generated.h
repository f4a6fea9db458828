/* What generated kernels are made of, beyond arithmetic. */
#pragma once

#include "site/access.h"

#include "site/elementary.h"
#include "site/exponential.h"
#include "site/generated_args.h"

/* x + (dx, dy, dz, dt), with at most two steps along each direction. */
SITE_FN site displaced(site x, int dx, int dy, int dz, int dt)
{
    const int steps[4] = {dx, dy, dz, dt};
    UNROLLED (mu, 4) {
        const int extent = x.geometry->extent[mu], to = x.coordinate[mu] + steps[mu];
        const bool wraps = steps[mu] && !is_split(x, mu) && (unsigned)to >= (unsigned)extent;
        x.coordinate[mu] = !wraps ? to : to < 0 ? to + extent : to - extent;
        x.lane ^= wraps ? x.geometry->lane_bit[mu] : 0;
    }
    x.parity ^= (dx + dy + dz + dt) & 1;
    return located(x);
}

/* Over the table's records from `first` up to `end`. */
#define EACH_RECORD(record, first, end, length)                                                              \
    _Pragma(DO_NOT_UNROLL) for (const int *record = a->table + (first), *record##_end = a->table + (end);    \
                                record < record##_end; record += (length))

#ifdef __CUDA_ARCH__
#define DO_NOT_UNROLL "unroll 1"
#else
#define DO_NOT_UNROLL "GCC unroll 1"
#endif

/* The numbers in place if they can be read there, or else in `room`. */
SITE_FN const real *view_record(real *room, int count, const lqcd_view *field, site x, int item)
{
    return view_reals(room, count, field, x, item, false);
}

SITE_FN const real *view_packed(real *room, int count, const lqcd_view *field, site x, int item)
{
    *(su3 *)room = load_matrix(*field, x, item);
    return room;
}

/* The functions that primitives name. Each takes and gives records of reals. */

/* The matrix, or its adjoint. */
SITE_CALL void orient_matrix(real *out, const real *m, bool adjoint)
{
    const su3 *u = (const su3 *)m;
    UNROLLED (i, 3)
        UNROLLED (j, 3)
            ENTRY(*(su3 *)out, i, j) = adjoint ? su3_entry(u, i, j, true) : su3_entry(u, i, j, false);
}

SITE_CALL void multiply(su3 *__restrict__ out, const su3 *a, const su3 *b)
{
    *out = su3_product(a, false, b, false);
}

SITE_CALL void multiply_by_adjoint(su3 *__restrict__ out, const su3 *a, const su3 *b)
{
    *out = su3_product(a, false, b, true);
}

/* A GPU selects each entry, and needs no branch. The CPU calls one of two functions. */
SITE_FN void matrix_product(real *out, const real *left, bool left_adjoint, const real *right,
                            bool right_adjoint)
{
    su3 a, b;
#ifdef __CUDA_ARCH__
    orient_matrix((real *)&a, left, left_adjoint);
    orient_matrix((real *)&b, right, right_adjoint);
    *(su3 *)out = su3_mul(&a, &b);
#else
    if (left_adjoint) orient_matrix((real *)&a, left, true), left = (const real *)&a;
    (right_adjoint ? multiply_by_adjoint : multiply)((su3 *)out, (const su3 *)left, (const su3 *)right);
#endif
}

SITE_CALL void matrix_exponential(real *out, const real *x)
{
    *(su3 *)out = su3_exponential((const su3 *)x, false);
}

SITE_CALL void algebra_exponential(real *out, const real *x)
{
    *(su3 *)out = su3_exponential((const su3 *)x, true);
}

SITE_CALL void matrix_exponential_change(real *out, const real *x, const real *change)
{
    *(su3 *)out = su3_exponential_change((const su3 *)x, (const su3 *)change);
}

/* The C library has these functions for one number at a time. */
SITE_FN void elementary_on_lanes(int function, real *out, const real *z, const real *exponent)
{
#ifdef __CUDA_ARCH__
    const lqcd_complex y = elementary(function, cartesian(z[0], z[1]), cartesian(exponent[0], exponent[1]));
    out[0] = y.re, out[1] = y.im;
#else
    EACH_LANE (l) {
        const lqcd_complex y = elementary(function, cartesian(LANE(z[0], l), LANE(z[1], l)),
                                          cartesian(LANE(exponent[0], l), LANE(exponent[1], l)));
        LANE(out[0], l) = y.re, LANE(out[1], l) = y.im;
    }
#endif
}

SITE_CALL void scalar_abs(real *out, const real *z) { elementary_on_lanes(LQCD_SCALAR_ABS, out, z, z); }
SITE_CALL void scalar_exp(real *out, const real *z) { elementary_on_lanes(LQCD_SCALAR_EXP, out, z, z); }
SITE_CALL void scalar_log(real *out, const real *z) { elementary_on_lanes(LQCD_SCALAR_LOG, out, z, z); }
SITE_CALL void scalar_sqrt(real *out, const real *z) { elementary_on_lanes(LQCD_SCALAR_SQRT, out, z, z); }

SITE_CALL void scalar_inverse(real *out, const real *z)
{
    elementary_on_lanes(LQCD_SCALAR_RECIPROCAL, out, z, z);
}

SITE_CALL void scalar_power(real *out, const real *z, const real *exponent)
{
    elementary_on_lanes(LQCD_SCALAR_POWER, out, z, exponent);
}

/* z / |z|, and 0 at 0. */
SITE_CALL void scalar_sign(real *out, const real *z)
{
    scalar_abs(out, z);
    const real size = choose(out[0] > 0, out[0], splat(1));
    out[0] = z[0] / size, out[1] = z[1] / size;
}
