"""Stage 1, on disk: the instructions in a file, their ids, their history and what they point to."""
