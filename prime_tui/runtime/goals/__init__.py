"""Goals and autonomous runs: when an agent continues, and the gates that judge its work."""
