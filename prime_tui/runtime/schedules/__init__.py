"""Heartbeats and one-off prompts, and the scheduler that fires them."""
