"""Starting a session's kernel where it belongs: on this machine, in a sandbox or on a gateway."""
