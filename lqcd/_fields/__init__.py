"""Fields, and their ways to and from arrays."""
