"""Domain-wall quarks: Wilson's hopping term on each slice, and matrices along the fifth dimension."""
