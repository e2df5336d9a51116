"""Reading past sessions: what was loaded, read and followed."""
