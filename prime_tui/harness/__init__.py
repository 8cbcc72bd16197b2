"""The Continual Harness: lessons, refinements, the guard and skills."""
