/* Coordinates, plane waves, and noise on time slice `t` or, if that is LQCD_ALL_SLICES, on all. */
#include "site/access.h"

#include "site/codes.h"
#include "site/random.h"

SITE_FN bool on_slice(site x, lqcd_int t) { return t == LQCD_ALL_SLICES || global_coordinate(x, 3) == t; }

typedef struct {
    lqcd_view out;
    const lqcd_complex *phases; /* for each x of the whole lattice, then each y, z and t */
} plane_wave_args;

SITE_FN void plane_wave(const plane_wave_args *a, site x, real *sums)
{
    cplx wave = creal_part(1);
    int first = 0;
    UNROLLED (mu, 4) {
        wave = cmul(wave, complex_of(a->phases[first + global_coordinate(x, mu)]));
        first += x.geometry->global[mu];
    }
    store_scalar(a->out, x, 0, wave);
}

// NOLINTNEXTLINE(bugprone-sizeof-expression): the size of the pointer is meant
KERNEL(plane_wave, TRAITS(.flops = 24), OUT(out, SCALARS), TABLE(phases))

typedef struct {
    lqcd_view out;
    random_key key;
    lqcd_int t;
} z2_noise_args;

/* Every component is (+-1 +- i) / sqrt 2. */
SITE_FN void z2_noise(const z2_noise_args *a, site x, real *sums)
{
    random_stream stream = random_at(a->key, x, x.item);
    unsigned words[4];
    random_words(&stream, words);
    const real size = on_slice(x, a->t) ? 0.70710678118654752440 : 0;
    cplx z[MAX_NUMBERS];
    UNROLLED_ON_GPU (i, a->out.reals / 2)
        z[i] = cmake((words[0] >> i) & 1 ? size : -size, (words[1] >> i) & 1 ? size : -size);
    store_numbers(a->out, x, x.item, z, a->out.reals / 2);
}

KERNEL(z2_noise, TRAITS(.flops = 100), OUT(out, SPINORS | LQCD_SIZE_BIT(6)), INTEGER(key), INTEGER(t))

typedef struct {
    lqcd_view out;
    lqcd_int mu;
} coordinates_args;

SITE_FN void coordinates(const coordinates_args *a, site x, real *sums)
{
    store_scalar(a->out, x, 0, creal_part(global_coordinate(x, (int)a->mu)));
}

KERNEL(coordinates, TRAITS(.flops = 0), OUT(out, SCALARS), INTEGER(mu))
