"""The one retry policy. The SDKs' own retries are switched off."""

import random
from dataclasses import dataclass

from prime_tui.core.config import RetryConfig
from prime_tui.providers.errors import ProviderError

LONGEST_DELAY = 60.0
# Throttling passes, so it is retried for as long as patience lasts. These may never pass.
MAX_FAILURES = {"server": 6, "stalled": 3, "unreachable": 4}


@dataclass
class Backoff:
    config: RetryConfig
    has_answered: bool
    """A server that has answered before is down or out of reach; one that never has is probably mistyped."""
    failures: int = 0
    waited: float = 0.0

    def delay_after(self, error: ProviderError) -> float | None:
        """Seconds to wait before trying again, or None to give up."""
        self.failures += 1
        will_pass = error.kind == "throttled" or (error.kind == "unreachable" and self.has_answered)
        if not will_pass and self.failures >= MAX_FAILURES.get(error.kind, 0):
            return None
        backoff = min(self.config.first_delay * 2 ** min(self.failures - 1, 30), LONGEST_DELAY)
        # Jitter goes on top of the server's delay, so that a swarm does not return all at once.
        delay = max(backoff * 0.75, error.retry_after or 0) + random.uniform(0, backoff * 0.5)
        self.waited += delay
        return delay if self.waited <= self.config.patience else None
