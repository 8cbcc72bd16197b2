"""Starting a session's kernel where it belongs, and keeping its memory in check."""
