"""The `prime-tui` command. Each front end is imported only when it is the one asked for."""

import gc
import os
import sys
from typing import NoReturn

from prime_tui.support.collector import keep_code_from_the_collector
from prime_tui.support.import_path import prefer_installed_modules


def main() -> NoReturn:
    prefer_installed_modules()
    keep_code_from_the_collector()
    from prime_tui.cli.dispatch import run

    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would complain about it on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    gc.freeze()  # All is saved and closed. Taking the modules apart would cost another fifth of a second.
    sys.exit(status)
