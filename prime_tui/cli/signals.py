"""Letting a signal cancel a command's work, which then ends in its own way."""

import asyncio
import signal
from typing import Any


async def until_signalled(task: asyncio.Task[Any]) -> int:
    """Wait for the task. Returns the exit status that a signal calls for if one cancelled it, and else zero.

    Only the first signal cancels, so that a second cannot cut short the letting go of the agents.
    """
    received: list[int] = []

    def on_signal(number: int) -> None:
        if not received:
            received.append(number)
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    await asyncio.wait([task])
    return 128 + received[0] if received and task.cancelled() else 0
