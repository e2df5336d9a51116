"""Results as text. Pure functions."""
