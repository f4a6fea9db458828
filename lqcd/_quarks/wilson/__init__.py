"""Wilson quarks, with any clover term and twisted mass, and the non-degenerate doublet."""
