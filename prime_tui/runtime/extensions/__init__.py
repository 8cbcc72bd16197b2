"""People's hooks, Python extensions and prompt commands."""
