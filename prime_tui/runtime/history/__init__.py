"""An agent's own conversation: searching it, compacting it and asking about it."""
