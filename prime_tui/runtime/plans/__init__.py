"""An agent's checklist, and plan mode."""
