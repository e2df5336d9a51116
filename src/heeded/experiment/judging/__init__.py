"""A blind judge, and the disputes between it and the graders."""
