"""The kernels that we have started on other machines, so that those left by a crash can be shut down."""

import secrets

from prime_tui.store.table import Table

_THIS_PROCESS = secrets.token_hex(8)


class RemoteKernels(Table):
    def add(self, kernel_id: str, gateway: str, root_id: str) -> None:
        self._insert("remote_kernels", id=kernel_id, gateway=gateway, root_id=root_id, owner=_THIS_PROCESS)

    def remove(self, kernel_id: str) -> None:
        self._db.execute("delete from remote_kernels where id = ?", (kernel_id,))

    def of_other_processes(self) -> list[tuple[str, str, str]]:
        """Each one's id, gateway and tree."""
        query = "select id, gateway, root_id from remote_kernels where owner != ?"
        return [(row[0], row[1], row[2]) for row in self._db.execute(query, (_THIS_PROCESS,))]
