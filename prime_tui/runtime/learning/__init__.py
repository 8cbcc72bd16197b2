"""Refining, reviewing and delivering lessons while a session runs."""
