"""Checking heeded's rules against the real agents: recorded cases and random trees."""
