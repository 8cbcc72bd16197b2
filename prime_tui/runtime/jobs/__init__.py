"""Shell commands that run beside an agent."""
