/* The Wilson operator in the forms that solvers take. */
#pragma once

#include "quarks/wilson.h"
#include "solvers/operator.h"

/* M on whole fields, A on any, and the even-odd forms on fields of either parity. */
lqcd_operator lqcd_wilson_whole(const lqcd_wilson *dirac);
lqcd_operator lqcd_wilson_local(const lqcd_wilson *dirac);
lqcd_operator lqcd_wilson_schur(const lqcd_wilson *dirac, bool symmetric);

typedef struct {
    const lqcd_wilson *dirac;
    lqcd_polynomial polynomial;
} lqcd_wilson_polynomial;

/* That polynomial in the symmetric even-odd form. It has no adjoint. */
lqcd_operator lqcd_wilson_smoother(const lqcd_wilson_polynomial *smoother);
