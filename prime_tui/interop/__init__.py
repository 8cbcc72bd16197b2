"""Sessions into and out of files."""
