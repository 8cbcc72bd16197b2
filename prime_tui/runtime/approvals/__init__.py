"""Cells that wait for the user's approval."""
