/* Elementary functions of a scalar field. */
#include "site/access.h"

#include "site/elementary.h"

typedef struct {
    lqcd_view out, source;
    lqcd_complex exponent;
    int function;
} map_scalars_args;

SITE_FN void map_scalars(const map_scalars_args *a, site x, real *sums)
{
    const cplx z = load_scalar(a->source, x, x.item);
    store_scalar(a->out, x, x.item, complex_of(elementary(a->function, cartesian(z.re, z.im), a->exponent)));
}

KERNEL(map_scalars, TRAITS(.flops = 100), OUT(out, SCALARS), IN(source, SCALARS), NUMBER(exponent),
       CONSTANT(function))
