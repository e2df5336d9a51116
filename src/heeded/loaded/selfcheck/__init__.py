"""Checking heeded's rules against the real agents, with the recorded cases."""
