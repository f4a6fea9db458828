/* Numbers with a meaning that site code and Python share. */
#pragma once

/* The functions of map_matrices. */
enum { LQCD_MAP_COPY, LQCD_MAP_ADJOINT, LQCD_MAP_ALGEBRA, LQCD_MAP_EXPONENTIAL, LQCD_MAP_REUNITARIZE };

/* The functions of map_scalars. */
enum {
    LQCD_SCALAR_ABS,
    LQCD_SCALAR_EXP,
    LQCD_SCALAR_LOG,
    LQCD_SCALAR_SQRT,
    LQCD_SCALAR_POWER,
    LQCD_SCALAR_RECIPROCAL
};

/* The reals in a record: an anti-Hermitian matrix, any Hermitian 6x6 block, and one made from links. */
enum { LQCD_ALGEBRA_REALS = 10, LQCD_BLOCK_REALS = 36, LQCD_PAULI_REALS = 28 };

/* In place of a time slice. */
enum { LQCD_ALL_SLICES = -1 };

/* slice_norms also sums squares after multiplying by 2 to this power, so that tiny numbers count. */
enum { LQCD_MAGNIFICATION_BITS = 500 };
