/* Matrices along the fifth dimension, applied in a time proportional to Ls.
 *
 * Each chirality goes through the slices in its own direction, and carries one number h from slice to slice:
 *
 *     out = mix h + direct in,   and then   h = carry h + gain in.
 *
 * The slices form a ring. So a first round from h = 0 finds the h that comes back, and `closure` turns that
 * into the one to start the second round with. lqcd/_quarks/moebius/sweep.py works the coefficients out. */
#pragma once

#include "site/crew.h"
#include "site/moebius_args.h"
#include "site/spin.h"

enum { CARRY, GAIN, MIX, DIRECT, COEFFICIENTS, CLOSURE = 0 };

/* Each chirality has a step for each slice, in the order of its visits, and a last one for the closure. */
typedef struct __attribute__((aligned(16))) {
    scalar re[COEFFICIENTS], im[COEFFICIENTS];
} sweep_step;

/* How many of a spinor's 12 numbers a member of the crew takes through the slices at once. */
enum { SWEPT_AT_ONCE = CREW_SIZE >= 12 ? 1 : CREW_SIZE >= 6 ? 2 : 3 };

SITE_FN cplx coefficient(const sweep_step *step, int which)
{
    return cmake(splat(step->re[which]), splat(step->im[which]));
}

/* c h + d v, with two of a step's coefficients. */
SITE_FN cplx blend(bool is_complex, const sweep_step *step, int c, cplx h, int d, cplx v)
{
    return is_complex ? cfma(coefficient(step, c), h, cmul(coefficient(step, d), v))
                      : cfma_real(splat(step->re[c]), h, cscale(splat(step->re[d]), v));
}

/* For the numbers from `first` on, which are of one chirality. */
SITE_FN void sweep_numbers(bool is_complex, spinor *column, const lqcd_sweep *sweep, int first)
{
    const int slices = sweep->slices, chirality = first >= 6;
    const sweep_step *steps = (const sweep_step *)sweep->steps + (size_t)chirality * (slices + 1);
    const bool upwards = chirality == sweep->dagger;
    cplx *const start = (cplx *)&column[upwards ? 0 : slices - 1] + first;
    const int stride = upwards ? 12 : -12;

    cplx h[SWEPT_AT_ONCE];
    UNROLLED (i, SWEPT_AT_ONCE) h[i] = czero();
    IN_SEQUENCE (k, slices)
        UNROLLED (i, SWEPT_AT_ONCE)
            h[i] = blend(is_complex, &steps[k], CARRY, h[i], GAIN, start[k * stride + i]);
    const cplx closure = coefficient(&steps[slices], CLOSURE);
    UNROLLED (i, SWEPT_AT_ONCE) h[i] = is_complex ? cmul(closure, h[i]) : cscale(closure.re, h[i]);
    IN_SEQUENCE (k, slices) {
        const sweep_step step = steps[k];
        UNROLLED (i, SWEPT_AT_ONCE) {
            const cplx in = start[k * stride + i];
            start[k * stride + i] = blend(is_complex, &step, MIX, h[i], DIRECT, in);
            h[i] = blend(is_complex, &step, CARRY, h[i], GAIN, in);
        }
    }
}

/* In place, on the slices in the crew's room. */
SITE_CALL void sweep_column(spinor *column, const lqcd_sweep *sweep)
{
    if (sweep->kind == LQCD_NO_SWEEP) return;
    crew_meets();
    enum { IN_A_TURN = CREW_SIZE * SWEPT_AT_ONCE };
    UNROLLED_ON_GPU (turn, (12 + IN_A_TURN - 1) / IN_A_TURN) {
        const int first = turn * IN_A_TURN + crew_member() * SWEPT_AT_ONCE;
        if (12 % IN_A_TURN == 0 || first < 12)
            WITH_CONSTANT(sweep->kind == LQCD_COMPLEX_SWEEP, sweep_numbers, column, sweep, first);
    }
    crew_meets();
}
