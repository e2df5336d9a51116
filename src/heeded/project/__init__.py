"""Opening a project: the options that all commands share, `heeded.toml`, and the secrets to mask."""
