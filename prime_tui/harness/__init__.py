"""The Continual Harness: entries, refinements, the guard and skills."""
