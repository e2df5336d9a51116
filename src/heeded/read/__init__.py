"""Stage 3, read: finding session logs, and working out what each session had in its context."""
