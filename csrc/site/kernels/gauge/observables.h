/* Gauge observables beyond the plaquette. */
#include "site/access.h"

#include "site/loop_weights.h"
#include "site/staples.h"

typedef struct {
    lqcd_view links;
    loop_weights weights;
} rectangle_args;

/* Sums Re tr of the rectangles that the link (x, item) cuts in two: a forward and a backward staple. */
SITE_FN void rectangle(const rectangle_args *a, site x, real *sums)
{
    UNROLLED_ON_GPU (k, 3) {
        su3 halves[2];
        UNROLLED_ON_GPU (side, 2) halves[side] = staple(a->links, x, x.item, k + (k >= x.item), 1 - 2 * side);
        sums[0] +=
            rectangle_weight(&a->weights, x, k + (k >= x.item), x.item) * su3_overlap(&halves[0], &halves[1]);
    }
}

KERNEL(rectangle, TRAITS(.flops = 2484, .sums = 1, .tuned = true, .in_double = true, .depth = 2),
       STENCIL(links, GAUGE_LINKS), NUMBER(weights))

typedef struct {
    lqcd_view energy, charge, strength;
} energy_and_charge_args;

/* Sums E and q, and stores them if fields are given. Plane 5 - p is the dual of plane p, and
 * tr(A B) = -Re tr(A† B) for anti-Hermitian matrices. */
SITE_FN void energy_and_charge(const energy_and_charge_args *a, site x, real *sums)
{
    const double four_pi_squared = 39.478417604357434475;
    UNROLLED_ON_GPU (plane, 3) {
        su3 g[2];
        UNROLLED_ON_GPU (dual, 2) {
            g[dual] = load_matrix(a->strength, x, dual ? 5 - plane : plane);
            g[dual] = su3_traceless_antihermitian(&g[dual]);
            sums[0] += su3_overlap(&g[dual], &g[dual]);
        }
        sums[1] += splat((plane == 1 ? -1 : 1) / four_pi_squared) * su3_overlap(&g[0], &g[1]);
    }
    if (!is_present(a->energy)) return;
    store_scalar(a->energy, x, 0, creal_part(sums[0]));
    store_scalar(a->charge, x, 0, creal_part(sums[1]));
}

KERNEL(energy_and_charge, TRAITS(.flops = 360, .sums = 2), OUT(energy, SCALARS, OPTIONAL),
       OUT(charge, SCALARS, OPTIONAL), IN(strength, MATRICES, ITEMS(6)))
