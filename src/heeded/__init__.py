"""Measure which of your instructions coding agents really load."""

__version__ = "0.1.0"
