"""The `prime-tui` command. Each front end is imported only when it is the one asked for."""

import os
import sys
from typing import NoReturn


def main() -> NoReturn:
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
    sys.exit(status)
