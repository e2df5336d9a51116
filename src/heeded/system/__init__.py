"""The machine: files, git, processes, and what an agent would find there."""
