"""Running an agent in a fresh workspace, for an experiment or a judge."""
