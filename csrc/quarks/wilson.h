/* The Wilson operator M = A - kappa H, with any clover term and twist. */
#pragma once

#include "core/exchange.h"
#include "core/sums.h"
#include "site/wilson_args.h"

/* The views look into fields that the owner keeps alive. */
typedef struct {
    const lqcd_lattice *lattice;
    lqcd_view links;
    lqcd_local_term local;
    double kappa, spatial_weight; /* H = H_t + spatial_weight H_xyz */
    lqcd_complex boundary[4];
} lqcd_wilson;

/* out = a P (H in) + b Q y, on the sites of `out`. */
typedef struct {
    const lqcd_field *out, *in, *y; /* without `in`, out = b Q y; without `y`, there is no second term */
    double a, b;
    lqcd_factor p, q;
    bool dagger;    /* H, P and Q become their adjoints */
    int dropped;    /* bit mu: drop the hops between ranks */
    lqcd_bits skip; /* bit i: leave column i alone */
    const lqcd_field *probe;
    const lqcd_sums *sums; /* if given, this rank's <probe, out> and |out|^2 for each column */
} lqcd_hop;

/* `out` must not share memory with `in`. Collective when the lattice is split. */
lqcd_status lqcd_wilson_hop(const lqcd_wilson *dirac, const lqcd_hop *hop);

/* Whether A = 1. */
bool lqcd_wilson_is_plain(const lqcd_wilson *dirac);

/* What follows serves any kernel that is built on Wilson's hops. */

/* Whether the field, if there is one, holds spinors and covers `out` on that parity. */
bool lqcd_spinors_fit(const lqcd_field *field, const lqcd_field *out, int parity);

/* The kernel spends nothing on a phase of 1, and less on a real one. All ranks choose alike. */
void lqcd_wilson_set_phases(hop_args *args, const lqcd_wilson *dirac, int dropped);

/* Packs the halo for a result of that format, and exchanges it around the launches. Collective. */
lqcd_status lqcd_wilson_with_halo(const lqcd_lattice *lattice, hop_args *args, lqcd_format format,
                                  int dropped, lqcd_region_launch *launch_hops, void *context);
