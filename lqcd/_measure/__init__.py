"""Quark sources, their smearing, and hadron correlators."""
