"""Logging in to MCP servers. The SDK runs the flow, keeps the tokens and refreshes them."""

from pathlib import Path

from mcp.client import oauth

from prime_tui.runtime.mcp.errors import McpError
from prime_tui.support.paths import private_dir
from prime_tui.support.text import one_line


async def saved_login(folder: Path, url: str) -> oauth.UserAuth | None:
    """It never opens a browser, since an agent may be running with nobody there."""
    if not folder.is_dir():
        return None
    try:
        auth = _auth(folder, url, None)
        return None if (await auth.status()).state == "not_authorized" else auth
    except (oauth.OAuthError, ValueError):  # An address that OAuth does not allow can have no login.
        return None


async def log_in(folder: Path, url: str) -> None:
    try:
        await _auth(folder, url, oauth.authorize_in_browser).authorize()
    except oauth.PreRegistrationRequiredError:
        raise McpError("This server only admits programs that it knows. Put a token in its `headers`.") from None
    except (oauth.OAuthError, ValueError) as error:
        raise McpError(f"The login failed: {one_line(str(error), 500)}") from None


async def log_out(folder: Path, url: str) -> bool:
    """False if there was no login."""
    if auth := await saved_login(folder, url):
        await auth.delete_tokens()
    return auth is not None


def needs_login(error: BaseException) -> bool:
    return isinstance(error, oauth.AuthorizationRequiredError)


def _auth(folder: Path, url: str, handler: oauth.AuthorizationHandler | None) -> oauth.UserAuth:
    store = oauth.FileOAuthStore(private_dir(folder), encryption_key=None)
    return oauth.OAuthApp("prime-tui", store=store, authorization_handler=handler).auth(url, user_id="local")
