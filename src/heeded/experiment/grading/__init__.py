"""Verdicts from patterns and measurements."""
