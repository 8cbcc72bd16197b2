"""Plain model calls from a cell."""
