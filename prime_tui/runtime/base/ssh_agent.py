"""An SSH agent's socket dies with its connection. Commands are given a link, which a new terminal points anew."""

import contextlib
import os
from pathlib import Path

from prime_tui.support.paths import Home, private_dir

VARIABLE = "SSH_AUTH_SOCK"
_LONGEST_SOCKET_PATH = 100


def link_for(home: Home, root_id: str) -> Path | None:
    """Given even while there is no agent, since a later terminal may bring one."""
    link = _link(home, root_id)
    return link if len(os.fsencode(link)) <= _LONGEST_SOCKET_PATH else None


def renew(home: Home, root_id: str, *, only_if_unset: bool = False) -> None:
    link, socket = _link(home, root_id), os.environ.get(VARIABLE)
    if socket and Path(socket).parent != link.parent and not (only_if_unset and link.is_symlink()):
        fresh = link.with_suffix(f".{os.getpid()}")
        with contextlib.suppress(OSError):
            private_dir(link.parent)
            fresh.symlink_to(socket)
            fresh.replace(link)


def forget(home: Home, root_id: str) -> None:
    _link(home, root_id).unlink(missing_ok=True)


def _link(home: Home, root_id: str) -> Path:
    return home.data_dir / "ssh" / root_id
