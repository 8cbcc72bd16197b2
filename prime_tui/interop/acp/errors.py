"""Failures as JSON-RPC errors whose message an editor can show as it is."""

import contextlib
from collections.abc import Iterator

from acp import RequestError

from prime_tui.api import Client, NoModel, SessionGone, UsageError

AUTH_REQUIRED = -32000
NOT_FOUND = -32002
INVALID_PARAMS = -32602
FAILED = -32603

_CODES = ((NoModel, AUTH_REQUIRED), (SessionGone, NOT_FOUND), (UsageError, INVALID_PARAMS))


@contextlib.contextmanager
def explained(client: Client) -> Iterator[None]:
    try:
        yield
    except (RequestError, ConnectionError):
        raise
    except Exception as error:
        code = next((code for kind, code in _CODES if isinstance(error, kind)), FAILED)
        raise RequestError(code, str(client.explain(error))) from None
