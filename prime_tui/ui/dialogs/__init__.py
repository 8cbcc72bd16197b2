"""The windows that open over a screen: questions, pages to read, and short lists."""
