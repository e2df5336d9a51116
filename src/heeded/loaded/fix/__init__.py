"""Turning findings into edits, checking them, and applying them."""
