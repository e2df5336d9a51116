"""Experiments that `heeded exp init` writes."""
