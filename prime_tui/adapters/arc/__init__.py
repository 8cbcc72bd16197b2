"""Playing ARC-AGI-3 games through the official toolkit."""
