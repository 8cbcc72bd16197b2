"""The host's side of `web`: fetching pages and searching."""
