"""Starting child agents, and the messages between agents."""
