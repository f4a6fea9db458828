/* What the forms of conjugate gradients share. They have v = A p, and x and r step along p and v. */
#pragma once

#include "solvers/krylov.h"

/* r -= alpha v, with its sums in `now`. */
lqcd_status lqcd_cg_residual(const lqcd_krylov *k, cg_alpha_terms alpha);

/* For x += alpha p, and then p = z + beta p with the beta that `new_r` gives. */
cg_direction_args lqcd_cg_direction(const lqcd_krylov *k, const lqcd_field *z, cg_alpha_terms alpha,
                                    const lqcd_sums *new_r);

/* target = z. The direction p, if given, is the target plus earlier vectors, and follows. */
lqcd_status lqcd_cg_replace(const lqcd_krylov *k, const lqcd_field *target, const lqcd_field *z,
                            const lqcd_field *p);
