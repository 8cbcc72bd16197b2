"""Which process runs a tree: locks, loading and unloading, background owners and notifications."""
