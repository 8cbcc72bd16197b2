"""The limit on open files. Each kernel takes about four, and macOS starts a process with room for 256."""

import contextlib
import errno
import resource

# macOS can refuse more than 10,240, even under a hard limit that it reports as unlimited.
_WANTED = (65_536, 10_240)


def raise_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED:
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or soft >= limit:
            return
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return


def shortage_behind(error: BaseException) -> str | None:
    """What to tell the user if running out of files caused this error. HTTP clients report a failed connection."""
    pending: list[BaseException | None] = [error]
    visited = set()
    while pending:
        each = pending.pop()
        if each is None or id(each) in visited:
            continue
        visited.add(id(each))
        if isinstance(each, OSError) and each.errno in (errno.EMFILE, errno.ENFILE):
            limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            return f"Too many files are open (the limit is {limit}). Raise `ulimit -n`, or lower kernel.max_live."
        pending += [each.__cause__, each.__context__]
        if isinstance(each, BaseExceptionGroup):
            pending += each.exceptions
    return None
