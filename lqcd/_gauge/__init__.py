"""Gauge fields: their links, observables, smearing, flow and gauge fixing."""
