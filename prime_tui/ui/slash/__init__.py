"""The slash commands that show or ask something. `api/slash_commands.py` has the table of all of them."""
