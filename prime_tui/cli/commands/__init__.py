"""What each subcommand does. `arguments/subcommands.py` names the function for each."""
