"""A kill, a full disk, a git failure or a save by the user, at a chosen point of an operation.

The points are Python's audit events, so this knows nothing of how the product changes files.
"""

import asyncio
import contextlib
import errno
import functools
import os
import resource
import signal
import sys

KINDS = ("kill", "full disk", "git fails", "save")
_NEEDS_ROOM = {"open", "os.mkdir", "os.link", "os.symlink"}
_EVENTS = {*_NEEDS_ROOM, "os.rename", "os.remove", "os.rmdir", "os.chmod", "subprocess.Popen"}
_ROOM_BYTES = 1500


class Faults:
    def __init__(self, project):
        self.has_struck = False
        self._project = str(project)
        self._kind = None
        sys.addaudithook(self._on_event)
        asyncio.create_subprocess_exec = functools.partial(self._start, asyncio.create_subprocess_exec)

    @contextlib.contextmanager
    def armed(self, kind, countdown, only_in_project, on_save):
        """Most points are in planning. `only_in_project` counts only those at which its own files are changing."""
        self.has_struck = False
        self._countdown, self._only_in_project, self._on_save, self._kind = countdown, only_in_project, on_save, kind
        try:
            yield
        finally:
            self._kind = None

    def _on_event(self, event, arguments):
        if self._kind is None or event not in _EVENTS:
            return
        if event == "open" and (isinstance(arguments[0], int) or not arguments[2] & (os.O_WRONLY | os.O_CREAT)):
            return
        if not self.has_struck:
            if self._only_in_project and (event == "subprocess.Popen" or self._project not in str(arguments[:2])):
                return
            self._countdown -= 1
            if self._countdown > 0:
                return
            self.has_struck = True
            if self._kind == "kill":
                os.killpg(0, signal.SIGKILL)
            if self._kind == "save":
                self._on_save()
        # The disk stays full. What exists can still be opened, renamed and removed.
        target = arguments[1] if event in ("os.link", "os.symlink") else arguments[0]
        if self._kind == "full disk" and event in _NEEDS_ROOM and not os.path.lexists(target):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), target)

    async def _start(self, start, program, *words, **options):
        if program == "git" and self.has_struck and self._kind == "git fails":
            program, words = "sh", ("-c", "echo fatal: made to fail >&2; exit 128")
        elif program == "git" and self.has_struck and self._kind == "full disk":
            options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (_ROOM_BYTES, _ROOM_BYTES))
        return await start(program, *words, **options)
