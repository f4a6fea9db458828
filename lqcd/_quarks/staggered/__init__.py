"""Naive and HISQ staggered quarks, with MILC's phases and normalisation."""
