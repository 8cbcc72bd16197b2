"""A terminal agent whose only tool is a persistent IPython kernel. Programs start at `prime_tui.api`."""
