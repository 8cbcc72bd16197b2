"""The one client through which every request to a model passes: budget, retries, cache and usage."""
