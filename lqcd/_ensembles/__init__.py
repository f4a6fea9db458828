"""Generating ensembles: the heatbath, action terms, integrators and HMC."""
