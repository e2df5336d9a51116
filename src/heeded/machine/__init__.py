"""The machine: its files, the repository, and what an agent would find there."""
