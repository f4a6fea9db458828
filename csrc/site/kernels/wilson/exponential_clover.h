/* The exponential clover term d exp(K), from the linear one d + K. An item is a chirality. */
#include "site/access.h"

#include "site/clover_exponential.h"

typedef struct {
    lqcd_view out, linear, blocks;
} exponentiate_clover_args;

SITE_FN void exponentiate_clover(const exponentiate_clover_args *a, site x, real *sums)
{
    const clover_block linear = load_clover(a->linear, x, x.item);
    const clover_block term = clover_exponential(false, &linear, 0);
    store_clover(a->out, x, x.item, &term);
}

KERNEL(exponentiate_clover, TRAITS(.flops = 4000, .in_double = true), OUT(out, REALS(36), ITEMS(2)),
       IN(linear, CLOVER_BLOCKS))

typedef exponentiate_clover_args exponential_chain_rule_args;

/* The B' with tr(B dC) = tr(B' dK). The derivative of exp is symmetric, so B' is the slope of C along B. */
SITE_FN void exponential_chain_rule(const exponential_chain_rule_args *a, site x, real *sums)
{
    const clover_block linear = load_clover(a->linear, x, x.item),
                       by_term = load_clover(a->blocks, x, x.item);
    const clover_block by_exponent = clover_exponential(true, &linear, &by_term);
    store_clover(a->out, x, x.item, &by_exponent);
}

KERNEL(exponential_chain_rule, TRAITS(.flops = 11000, .in_double = true), OUT(out, REALS(36), ITEMS(2)),
       IN(linear, CLOVER_BLOCKS), IN(blocks, CLOVER_BLOCKS))
