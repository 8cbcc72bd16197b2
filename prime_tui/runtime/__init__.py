"""Trees of agents: who owns them, and everything that stands between an agent and the world."""
