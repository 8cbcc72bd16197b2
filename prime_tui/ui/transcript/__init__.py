"""The conversation: events become entries, entries become lines, and one widget scrolls the lines."""
