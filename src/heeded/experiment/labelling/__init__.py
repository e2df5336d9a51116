"""Calibration: a person labels a sample blind."""
