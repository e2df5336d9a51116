"""Experiments: pre-registered trials of instructions, on the user's own agent."""
