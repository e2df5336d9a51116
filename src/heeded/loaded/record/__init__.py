"""Keeping a load record of real runs, through a proxy or through the agent's own hooks."""
