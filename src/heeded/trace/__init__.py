"""All four stages joined: one status for each instruction and agent, and the views that draw it."""
