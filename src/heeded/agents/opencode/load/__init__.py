"""The prediction of what OpenCode loads."""
