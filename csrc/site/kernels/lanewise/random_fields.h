/* Fields of random numbers. */
#include "site/access.h"

#include "site/random.h"

typedef struct {
    lqcd_view out;
    random_key key;
} gaussian_args;

/* Every complex number is distributed as exp(-|z|^2). */
SITE_FN void gaussian(const gaussian_args *a, site x, real *sums)
{
    random_stream stream = random_at(a->key, x, x.item);
    cplx z[LQCD_MAX_REALS / 2];
    for (int i = 0; i < a->out.reals / 2; i++) z[i] = random_gaussian(&stream);
    store_numbers(a->out, x, x.item, z, a->out.reals / 2);
}

KERNEL(gaussian, TRAITS(.flops = 2000), OUT(out, ANY_SIZE), INTEGER(key))
