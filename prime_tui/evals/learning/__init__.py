"""`learn`: studying a project's history, searching for the lessons that help, and gating them on held-out tasks."""
