"""The variables in a session's kernel: the one that `--context` binds, and moving idle ones to disk."""
