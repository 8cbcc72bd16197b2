"""Questions that an agent asks the user, and plans that it proposes."""
