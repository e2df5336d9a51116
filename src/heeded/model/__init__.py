"""Frozen data types and errors. No I/O."""
