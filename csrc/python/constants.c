/* The numbers that Python shares with C. */
#include "python/module.h"

#include "quarks/moebius.h"
#include "site/coarse_args.h"
#include "site/codes.h"
#include "site/generated_args.h"
#include "site/wilson_args.h"
#include "solvers/multishift.h"

/* Each is LQCD_NAME here, and _core.NAME there. */
// clang-format off
#define CONSTANTS(C) \
    C(EVEN) C(ODD) C(BOTH) C(ALL_DIRECTIONS) C(ALL_SLICES) C(MAX_GHOST_DEPTH) \
    C(DOUBLE) C(SINGLE) C(HALF) C(FIXED) C(MAGNIFICATION_BITS) \
    C(MAX_REALS) C(ALGEBRA_REALS) C(BLOCK_REALS) C(PAULI_REALS) \
    C(MAP_COPY) C(MAP_ADJOINT) C(MAP_ALGEBRA) C(MAP_EXPONENTIAL) C(MAP_REUNITARIZE) \
    C(SCALAR_ABS) C(SCALAR_EXP) C(SCALAR_LOG) C(SCALAR_SQRT) C(SCALAR_POWER) C(SCALAR_RECIPROCAL) \
    C(FACTOR_ONE) C(FACTOR_LOCAL) C(FACTOR_INVERSE) C(BOTH_CHIRALITIES) \
    C(MAX_SLICES) C(SWEEP_ONE) C(SWEEP_A) C(SWEEP_INVERSE) C(SWEEP_B) C(SWEEP_B_OVER_A) \
    C(CG) C(BICGSTAB) C(GCR) C(CRAIG) C(MAX_COLUMNS) C(MAX_SHIFTS) C(MAX_RESTART) C(COLUMNS_AT_ONCE) \
    C(RUNNING) C(CONVERGED) C(STALLED) C(DIVERGED) C(NOT_FINITE) \
    C(HOST) C(SHAPE_UNKNOWN) C(DO_NOT_TUNE) C(GENERATED_FIELDS)
// clang-format on

int lqcd_add_constants(PyObject *module)
{
#define ENTRY(name) {#name, LQCD_##name},
    static const struct {
        const char *name;
        long value;
    } constants[] = {CONSTANTS(ENTRY)};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) < 0) return -1;
    return 0;
}
