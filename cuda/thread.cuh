/* `real` on a GPU: one number of one site. The counterpart of cpu/lanes.h. */
#pragma once

#define SITE_FN static __device__ __forceinline__
#define SITE_CALL SITE_FN
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define UNROLLED_ON_GPU(i, count) UNROLLED (i, count)
#define WITH_CONSTANT(flag, function, ...) function(flag, __VA_ARGS__)
#define EACH_NUMBER(i, count, ...)                                                                           \
    UNROLLED (i, count) __VA_ARGS__
#define WITH_SIZE_OF(field, function, ...) function((field).reals / 2, __VA_ARGS__)
#define EACH_IN_GROUP(i, group) _Pragma("unroll 2") for (int i = 0; i < (group); i++)

#define ROOM_FOR_SUMS 1

#if REAL_BYTES == 8
typedef double scalar;
#else
typedef float scalar;
#endif
typedef scalar real;
typedef bool mask;

SITE_FN real splat(double value) { return (real)value; }
SITE_FN real choose(mask condition, real yes, real no) { return condition ? yes : no; }
SITE_FN bool any_lane(mask condition) { return condition; }
SITE_FN bool could_be(bool) { return true; }
SITE_FN mask is_nonzero(real a) { return a != 0; }
SITE_FN real real_abs(real a) { return fabs(a); }
SITE_FN real real_sqrt(real a) { return sqrt(a); }
SITE_FN real real_log(real a) { return log(a); }

SITE_FN double real_max(double a, double b) { return a > b || a != a ? a : b; }

SITE_FN float real_max(float a, float b)
{
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a > b || a != a ? a : b;
#endif
}

/* To about one unit in the last place, without the branch of a true division. */
SITE_FN float reciprocal(float a)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(a));
    return a;
}

SITE_FN double reciprocal(double a)
{
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(a));
    const double error = fma(-a, guess, 1.0);
    return fma(guess, fma(error, error, error), guess);
}

/* A kernel may be started before the one ahead of it ends. This waits for it, and lets the next one in. */
SITE_FN void wait_for_previous_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/* The sum or maximum over a warp, in its first lane. */
SITE_FN double over_warp(double value, bool maxima)
{
    UNROLLED (i, 5) {
        const double other = __shfl_down_sync(0xffffffffu, value, 16 >> i);
        value = maxima ? real_max(value, other) : value + other;
    }
    return value;
}
