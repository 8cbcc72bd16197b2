"""The command line's grammar. It loads nothing slow, since --help and shell completion use it."""
