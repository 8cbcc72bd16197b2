"""Named transitions: the only writers of a session's state, and of the reasons that it needs the user."""
