"""Gauge and spinor files. `gauge` and `spinor` are the entry points; docs/files.md describes the formats."""
