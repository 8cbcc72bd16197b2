"""Which gateway a name or an address means, and shutting down the kernels that a crash has left on one."""

import contextlib
import hashlib
import os
import re
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from prime_tui.core.config import Config, GatewayConfig
from prime_tui.store import Store, Tables
from prime_tui.support.errors import PrimeError, UsageError, suggest

if TYPE_CHECKING:
    from prime_tui.kernel.gateway import RemoteLink

TOKEN_VARIABLE = "JUPYTER_TOKEN"


def find_gateway(reference: str, config: Config) -> GatewayConfig:
    if reference in config.gateways:
        return config.gateways[reference]
    if re.match(r"https?://[^\s/]", reference):
        own = _variable_for(reference)
        return GatewayConfig(reference, own if own in os.environ else TOKEN_VARIABLE)
    hint = suggest(reference, config.gateways) or " Give an http(s):// address, or a name from [gateways.NAME]."
    raise UsageError(f"There is no gateway {reference!r}.{hint}")


def without_token(reference: str) -> str:
    """Jupyter prints its address with a page and the token on it. The token is kept, but not in the store."""
    address, _, query = reference.partition("?")
    address = re.sub(r"(?<!/)/((lab|tree|notebooks)(/.*)?)?$", "", address, count=1)
    if token := parse_qs(query).get("token"):
        os.environ[_variable_for(address)] = token[0]
    return address


def _variable_for(address: str) -> str:
    """A background owner inherits it, and no other server is sent it."""
    return f"JUPYTER_{hashlib.sha256(address.encode()).hexdigest()[:8].upper()}_TOKEN"


def link_to(store: Store, reference: str, config: Config, root_id: str) -> "RemoteLink":
    from prime_tui.kernel.gateway import Gateway, RemoteLink

    async def record(kernel_id: str, is_running: bool) -> None:
        await store.write(
            lambda db: (
                db.remote_kernels.add(kernel_id, reference, root_id)
                if is_running
                else db.remote_kernels.remove(kernel_id)
            )
        )

    return RemoteLink(Gateway(reference, find_gateway(reference, config)), record)


async def shut_down_strays(store: Store, config: Config, our_root: str) -> None:
    """Those of this tree's earlier owners, and of any tree that has no owner now."""

    def find(db: Tables) -> list[tuple[str, str]]:
        # JUPYTER_TOKEN is meant for this tree's server, so other bare addresses are left alone.
        known = (*config.gateways, db.trees.settings(our_root).gateway)
        return [
            (kernel_id, reference)
            for kernel_id, reference, root_id in db.remote_kernels.of_other_processes()
            if reference in known and (root_id == our_root or not db.trees.owner(root_id))
        ]

    for kernel_id, reference in await store.read(find):
        from prime_tui.kernel.gateway import Gateway

        with contextlib.suppress(PrimeError):  # It stays on record, for the next owner to try.
            await Gateway(reference, find_gateway(reference, config)).shut_down(kernel_id)
            await store.write(lambda db, done=kernel_id: db.remote_kernels.remove(done))  # type: ignore[misc]
