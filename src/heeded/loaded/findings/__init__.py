"""Turning resolutions into findings. A false alarm costs more than a missed nit."""
