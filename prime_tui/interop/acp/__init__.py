"""The Agent Client Protocol, through which an editor drives sessions. The only imports of its SDK."""
