"""A read-only view of the machine: files, the repository, and what an agent would find there."""
