"""A background owner: runs one tree with no screen, and ends when its work has. See `background.py`."""

from prime_tui.support.import_path import prefer_installed_modules

if __name__ == "__main__":
    prefer_installed_modules()  # The imports below could otherwise find a project's files.

import asyncio
import logging
import sys
from pathlib import Path

from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.ownership.serving import adopt_if_able, until_signalled, work_until_done
from prime_tui.support.logs import start_log
from prime_tui.support.paths import Home

_LOCK_ATTEMPTS = 20


async def main(home: Home, root_id: str) -> None:
    async with Owner.open(home) as owner:
        for _ in range(_LOCK_ATTEMPTS):  # A listing's probe can hold the lock for an instant.
            if await adopt_if_able(owner, root_id) is not False:
                break
            await asyncio.sleep(0.02)
        await until_signalled(work_until_done(owner))


if __name__ == "__main__":
    folders = Home(*map(Path, sys.argv[1:4]))
    start_log(folders)
    try:
        asyncio.run(main(folders, sys.argv[4]))
    except Exception:
        logging.getLogger(__name__).exception("The background owner failed")
        sys.exit(1)
