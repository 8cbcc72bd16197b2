"""One adapter per wire API, the retry policy and prices. An SDK is imported only when its adapter is."""
