/* The CPU loops of the kernels in the header FAMILIES, for one BUILD and precision. That header defines
 * FAMILY as the name of each file of kernels in turn, and includes it. */
#include "backend/kernel.h"
#include "cpu/lanes.h"

#include "cpu/storage.h"

#include "cpu/rows.h"
#include "cpu/staging.h"
/* Only the families that want these include them. */
#define DENSE_BACK_END "cpu/dense.h"
#define NEIGHBORS_BACK_END "cpu/neighbors.h"

/* Items that share a pass over the sites, and so its link loads, while their neighbours stay in cache. */
enum { ITEMS_TOGETHER = 4 };

typedef void site_function(const void *args, site x, real *sums);

SITE_FN void add_lanes(double *sums, const double_lanes *lanes, const lqcd_traits traits)
{
    for (int k = 0; k < traits.sums; k++) {
        EACH_LANE (l) {
            const double value = LANE(lanes[k], l);
            sums[k] = !traits.maxima ? sums[k] + value : value > sums[k] || isnan(value) ? value : sums[k];
        }
    }
}

SITE_FN void visit(site_function *function, const void *args, site x, double_lanes *totals,
                   const lqcd_traits traits)
{
    real sums[LQCD_MAX_SUMS];
    UNROLLED (k, traits.sums) sums[k] = splat(0);
    function(args, x, sums);
    if (!totals) return;
    UNROLLED (k, traits.sums) {
        if (traits.maxima)
            totals[k] = CONVERT(real_max(CONVERT(totals[k], real), sums[k]), double_lanes);
        else
            totals[k] += CONVERT(sums[k], double_lanes);
    }
}

/* Lists those from `first` up to `last` that are not skipped, and then the first of them again. */
SITE_FN int list_items(int *items, const lqcd_frame *frame, int first, int last)
{
    int count = 0;
    for (int item = first; item < last && item < frame->items; item++)
        if (!lqcd_skips(frame->skip, item)) items[count++] = item;
    items[count] = count ? items[0] : 0;
    return count;
}

SITE_FN void loop(site_function *function, const lqcd_traits traits, const void *args,
                  const lqcd_frame *frame, int first, int last, double *sums)
{
    const lqcd_geometry *geometry = &frame->geometry;
    _Alignas(CACHE_LINE) real kept[KEPT_REALS];
    const int lanes = LANEWISE && traits.ranged ? 1 : tile_lanes(geometry);
    const int together = traits.items_apart ? 1 : ITEMS_TOGETHER;
    for (int group = 0; group < frame->items; group += together) {
        int item[ITEMS_TOGETHER + 1];
        const int items = list_items(item, frame, group, group + together);
        if (!items) continue;
        double_lanes totals[ITEMS_TOGETHER][LQCD_MAX_SUMS];
        for (int i = 0; i < items; i++) memset(totals[i], 0, traits.sums * sizeof(double_lanes));
        /* The coordinates of the index's even site, worked out anew only past the end of a row. */
        int even[4] = {geometry->extent[0]};
        for (int index = first; index < last; index++, even[0] += 2) {
            if (!traits.ranged && RARELY(even[0] >= geometry->extent[0]))
                box_point(even, geometry->extent, index, LQCD_EVEN);
            for (int parity = frame->parity == LQCD_ODD; parity <= (frame->parity != LQCD_EVEN); parity++) {
                site x = {.geometry = geometry, .index = index, .parity = parity, .kept = kept};
                if (!traits.ranged)
                    UNROLLED (mu, 4) x.coordinate[mu] = even[mu] ^ (mu ? 0 : parity);
                for (int lane = 0; lane < lanes; lane += WIDTH) {
                    x.lane = lane & ~(WIDTH - 1);
                    for (int i = 0; i < items; i++) {
                        x.item = item[i], x.next_item = item[i + 1], x.revisited = i > 0;
                        visit(function, args, x, sums ? totals[i] : NULL, traits);
                    }
                }
            }
        }
        for (int i = 0; sums && i < items; i++)
            add_lanes(sums + (size_t)item[i] * traits.sums, totals[i], traits);
    }
}

#define PASTE(name, build, bytes) lqcd_##name##_##build##_##bytes
#define LOOP_NAME(name, build, bytes) PASTE(name, build, bytes)
#define LOOPS(name, build)                                                                                   \
    {                                                                                                        \
        PASTE(name, build, 8), PASTE(name, build, 4)                                                         \
    }
#define DECLARE_LOOPS(name, build) lqcd_cpu_loop PASTE(name, build, 8), PASTE(name, build, 4)

#if LANEWISE
#define ALL_LOOPS(name) [LQCD_SCALAR][0] = PASTE(name, scalar, 8)
#elif !defined(__x86_64__)
#define ALL_LOOPS(name) LOOPS(name, scalar), LOOPS(name, baseline)
#elif defined(WITHOUT_AVX512)
#define ALL_LOOPS(name) LOOPS(name, scalar), LOOPS(name, baseline), LOOPS(name, avx2)
#else
#define ALL_LOOPS(name) LOOPS(name, scalar), LOOPS(name, baseline), LOOPS(name, avx2), LOOPS(name, avx512)
#endif

/* The scalar double build also holds the kernel's description. */
#if !VECTOR_BYTES && REAL_BYTES == 8
#define DESCRIBE(id, its_traits, ...)                                                                        \
    DECLARE_LOOPS(id, scalar);                                                                               \
    DECLARE_LOOPS(id, baseline);                                                                             \
    DECLARE_LOOPS(id, avx2);                                                                                 \
    DECLARE_LOOPS(id, avx512);                                                                               \
    _Static_assert(sizeof(id##_args) <= LQCD_MAX_ARGS_SIZE, "too many arguments");                           \
    lqcd_kernel lqcd_kernel_##id = {.name = #id,                                                             \
                                    .family = FAMILY,                                                        \
                                    .args_size = sizeof(id##_args),                                          \
                                    .lanewise = LANEWISE,                                                    \
                                    .loops = {ALL_LOOPS(id)}};                                               \
    __attribute__((constructor)) static void enrol_##id(void)                                                \
    {                                                                                                        \
        typedef id##_args args;                                                                              \
        static const lqcd_member members[] = {__VA_ARGS__, {0}};                                             \
        _Static_assert(sizeof members / sizeof *members <= LQCD_MAX_MEMBERS, "too many members");            \
        lqcd_kernel_##id.traits = its_traits;                                                                \
        lqcd_enrol(&lqcd_kernel_##id, members);                                                              \
    }
#else
#define DESCRIBE(id, its_traits, ...)
#endif

#define KERNEL(id, its_traits, ...)                                                                          \
    static const lqcd_traits traits_##id = its_traits;                                                       \
    SITE_FN void call_##id(const void *args, site x, real *sums) { id(args, x, sums); }                      \
    void LOOP_NAME(id, BUILD, REAL_BYTES)(const void *args, const lqcd_frame *frame, int first, int last,    \
                                          double *sums)                                                      \
    {                                                                                                        \
        loop(call_##id, traits_##id, args, frame, first, last, sums);                                        \
    }                                                                                                        \
    DESCRIBE(id, traits_##id, __VA_ARGS__)

#include FAMILIES
