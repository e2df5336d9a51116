"""Statistics, on the standard library alone."""
