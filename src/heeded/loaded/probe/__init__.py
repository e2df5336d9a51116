"""Measuring what an agent loads, by running it against a loopback recorder."""
