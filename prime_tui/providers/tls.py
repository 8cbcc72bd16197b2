"""The trusted certificates, loaded once for all clients."""

import contextlib
import functools
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from httpx2 import create_ssl_context


@functools.cache
def tls_context() -> ssl.SSLContext:
    """What the SDKs would each make for themselves."""
    return create_ssl_context()


@contextlib.contextmanager
def loading_meanwhile() -> Iterator[None]:
    """It takes a tenth of a second without the GIL, so another core can do it while an SDK is imported."""
    create_ssl_context(verify=False)  # Only for its imports: two threads that import at once can deadlock.
    with ThreadPoolExecutor(1) as beside:
        beside.submit(tls_context)
        yield
