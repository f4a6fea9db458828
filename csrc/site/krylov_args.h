/* The arguments of the Krylov kernels, which the solvers fill in. An item is a column. */
#pragma once

#include "backend/types.h"

/* What each kernel and operator leaves for a column: <probe, v> and |v|^2. */
typedef struct {
    double re, im, norm2;
} lqcd_products;

/* Polak and Ribiere's, from cg_residual's sums; Fletcher and Reeves's if rounding has made that negative. */
#define CG_BETA_NUMERATOR(now) ((now).re > 0 ? (now).re : (now).norm2)

/* Each kernel works on fields of any kind, whose columns are `group` items. Its products lie on the device,
 * one for each column, and are named after their two vectors. */

/* Sums the products of `probe`, for which v stands in if it is absent, and v. */
typedef struct {
    lqcd_view v, probe;
    int group;
} column_products_args;

/* v += shift p, and the same sums. */
typedef struct {
    lqcd_view v, p, probe;
    double shift;
    int group;
} add_shift_args;

/* out = earlier + factors correction, and then correction = 0. Absent, `earlier` is 0 and `factors` 1. */
typedef struct {
    lqcd_view out, earlier, correction;
    const double *factors;
    int group;
} collect_correction_args;

/* r = (b - image) / scales. The direction p, if there is one, is r plus earlier vectors, and follows. Sums
 * the products of `shadow`, or else r, and r. Absent, `image` is 0 and `scales` 1. */
typedef struct {
    lqcd_view r, p, b, image, shadow;
    const double *scales;
    int group;
} replace_residual_args;

/* In CG, v = A p and alpha = |r|^2 / <p, v>. With a preconditioner K, <r, K r> takes the place of |r|^2. */
typedef struct {
    const lqcd_products *old_r, *p_v;
    lqcd_int preconditioned;
} cg_alpha_terms;

/* r -= alpha v. The first sum is <r, its change>, for Polak and Ribiere's beta, which bears rounding better.
 */
typedef struct {
    lqcd_view r, v;
    cg_alpha_terms alpha;
    int group;
} cg_residual_args;

/* x += alpha p and lag -= lag_weights alpha p, if they are present. Then p = r + beta p. Sums |p|^2. */
typedef struct {
    lqcd_view p, x, lag, r;
    cg_alpha_terms alpha;
    const lqcd_products *new_r;
    const double *lag_weights;
    int group;
} cg_direction_args;

/* With image = A current, next = (of_image image - of_earlier earlier) / <current, image> - of_current
 * current. Sums |next|^2. */
typedef struct {
    lqcd_view next, current, earlier, image;
    const lqcd_products *current_image;
    double of_image, of_earlier, of_current;
    int group;
} lanczos_step_args;

/* Multi-shift CG keeps this many residuals, and then brings the shifted systems up to date in one pass. */
enum { LQCD_KEPT_RESIDUALS = 12 };

/* A multiple of a shifted system's direction, plus multiples of the kept residuals. */
typedef struct {
    double of_p, of_r[LQCD_KEPT_RESIDUALS];
} lqcd_combination;

typedef struct {
    lqcd_combination x, p;
} lqcd_shifted_steps;

/* x gains its combination, and p becomes its own. An item is one member of a shift's column, and all shifts
 * share the first `kept` columns of r. */
typedef struct {
    lqcd_view p, x, r;
    const lqcd_shifted_steps *steps;
    lqcd_int kept, group;
} shifted_directions_args;

/* In BiCGStab, v = A p, s = r - alpha v and t = A s, with alpha = <shadow, r> / <shadow, v> and the omega
 * that minimises |s - omega t|. */
typedef struct {
    const lqcd_products *shadow_old_r, *shadow_v, *s_t, *shadow_new_r;
} bicgstab_products;

/* r becomes s. */
typedef struct {
    lqcd_view r, v;
    bicgstab_products products;
    int group;
} bicgstab_half_step_args;

/* x += alpha p + omega s, and r, which holds s, becomes s - omega t. Sums the products of shadow and r. */
typedef struct {
    lqcd_view r, x, p, t, shadow;
    bicgstab_products products;
    int group;
} bicgstab_residual_args;

/* p = r + beta (p - omega v), where beta omega = <shadow, r> / <shadow, v>. */
typedef struct {
    lqcd_view p, r, v;
    bicgstab_products products;
    int group;
} bicgstab_direction_args;

/* Takes from v = A p its component along old_v = A old_p, and from p the same multiple of old_p. Sums the
 * products of `probe` and v. */
typedef struct {
    lqcd_view v, p, old_v, old_p, probe;
    const lqcd_products *old_v_v, *old_v_norm;
    int group;
} gcr_orthogonalise_args;

/* The step of x along p, with v = A p, that leaves the smallest residual r. Sums |r|^2. */
typedef struct {
    lqcd_view r, x, p, v;
    const lqcd_products *r_v;
    int group;
} minimal_residual_args;
