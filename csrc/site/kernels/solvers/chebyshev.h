/* The recurrence of Chebyshev's polynomials, on columns of `group` items of a field of any kind. */
#include "site/access.h"

typedef struct {
    lqcd_view out, image, current, earlier, source;
    double of_image, of_current;
    const double *of_source; /* for each column */
    lqcd_int group;
} chebyshev_step_args;

SITE_FN void add_term(int count, cplx *sum, double factor, lqcd_view field, site x)
{
    if (!is_present(field)) return;
    cplx term[MAX_NUMBERS];
    load_numbers(term, count, field, x, x.item);
    add_real_multiple(count, sum, splat(factor), term);
}

SITE_FN void sum_recurrence(int count, const chebyshev_step_args *a, site x)
{
    cplx sum[MAX_NUMBERS];
    zero_numbers(count, sum);
    add_term(count, sum, a->of_image, a->image, x);
    add_term(count, sum, a->of_current, a->current, x);
    add_term(count, sum, -1, a->earlier, x);
    add_term(count, sum, a->of_source[x.item / (int)a->group], a->source, x);
    store_numbers(a->out, x, x.item, sum, count);
}

/* out = of_image image + of_current current - earlier + of_source source. An item is a member of a column. */
SITE_FN void chebyshev_step(const chebyshev_step_args *a, site x, real *sums)
{
    WITH_SIZE_OF(a->out, sum_recurrence, a, x);
}

KERNEL(chebyshev_step, TRAITS(.flops = 144, .items_apart = true), OUT(out, ANY_SIZE), IN(image, ANY_SIZE),
       IN(current, ANY_SIZE, OPTIONAL), IN(earlier, ANY_SIZE, OPTIONAL), IN(source, ANY_SIZE),
       NUMBER(of_image), NUMBER(of_current), TABLE(of_source), INTEGER(group))
