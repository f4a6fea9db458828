/* Dense algebra on the sites of coarse fields. site/coarse_args.h describes the arguments. */
#pragma once

#include "multigrid/coarse.h"

lqcd_status lqcd_orthonormalise_blocks(const lqcd_lattice *lattice, orthonormalise_blocks_args args);

/* Overwrites `matrices`. Says whether those of all ranks had inverses. Collective. */
lqcd_status lqcd_coarse_invert(const lqcd_lattice *lattice, lqcd_coarse inverses, lqcd_coarse matrices,
                               bool *regular);
