"""Sources, correlators and gauge observables."""
