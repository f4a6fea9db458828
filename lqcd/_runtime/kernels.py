"""The kernels of csrc/site, each a function of its own name.

    sums = kernels.plaquette(lattice, items=1, parity=BOTH, indices=0, /, *, links)

runs over `items` batch members or directions of this rank's block, and returns its sums as (item, sum).
`indices` is the range of a ranged kernel. A call is checked against the kernel's KERNEL line, and a kernel
that reads neighbours is collective. tools/kernel_stubs.py writes the signatures into kernels.pyi.
"""

from lqcd._runtime import core

globals().update(core.kernels())
