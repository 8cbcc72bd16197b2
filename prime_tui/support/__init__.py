"""Paths, text and parsing, which every layer may use."""
