"""Which gateway a name or an address means, and shutting down the kernels that a crash has left on one."""

import contextlib
import os
import re
from typing import TYPE_CHECKING

from prime_tui.config import Config, GatewayConfig
from prime_tui.errors import PrimeError, UsageError, suggest
from prime_tui.store import Store

if TYPE_CHECKING:
    from prime_tui.kernel.gateway import RemoteLink

TOKEN_VARIABLE = "JUPYTER_TOKEN"


def find_gateway(reference: str, config: Config) -> GatewayConfig:
    if reference in config.gateways:
        return config.gateways[reference]
    if re.match(r"https?://[^\s/]", reference):
        return GatewayConfig(reference, TOKEN_VARIABLE)
    hint = suggest(reference, config.gateways) or " The user can add one under [gateways.NAME] in the config."
    raise UsageError(f"There is no gateway {reference!r}.{hint}")


def without_token(reference: str) -> str:
    """Jupyter prints its address with a page and the token on it. The token is kept, but not in the store."""
    if token := re.search(r"[?&]token=([^&]+)", reference):
        os.environ[TOKEN_VARIABLE] = token[1]
    return re.sub(r"(/(lab|tree))?/?(\?.*)?$", "", reference, count=1) if "://" in reference else reference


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
    strays = await store.read(
        lambda db: [
            each
            for each in db.remote_kernels.of_other_processes()
            if each[2] == our_root or not db.trees.owner(each[2])
        ]
    )
    for kernel_id, reference, _ in strays:
        from prime_tui.kernel.gateway import Gateway

        with contextlib.suppress(PrimeError):  # It stays on record, for the next owner to try.
            await Gateway(reference, find_gateway(reference, config)).shut_down(kernel_id)
            await store.write(lambda db, done=kernel_id: db.remote_kernels.remove(done))  # type: ignore[misc]
