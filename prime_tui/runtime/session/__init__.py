"""Driving one loaded session: its runner, its list of features and its commands."""
