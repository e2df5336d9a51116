"""One trial: its workspace, the agent's session in it, and what is kept of that."""
