"""Stage 4, followed: checks, their verdicts on past sessions, and guards that hold them."""
