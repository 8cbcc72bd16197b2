"""The product's plain types: events, commands, lessons, goals and the config."""
