"""Thin adapters for the tools that researchers use. Each needs a package that prime-tui does not."""
