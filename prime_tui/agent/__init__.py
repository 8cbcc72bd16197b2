"""One session: the loop, the requests it builds and the prompts."""
