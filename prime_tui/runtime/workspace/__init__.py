"""The files that agents work on: checkpoints, worktrees, merging and rewinding, and the one way to change them."""
