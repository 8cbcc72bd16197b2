"""What the Agents View does to the marked agents or, when none is marked, to the selected one."""

from collections.abc import Sequence

from prime_tui.api import Session, SessionInfo, Unanswered
from prime_tui.api.agents import Failure, Sent
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import listed, plural
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import ConfirmDialog


class GroupActions:
    def __init__(self, ui: UiContext, agents: Sequence[SessionInfo]) -> None:
        self._ui = ui
        self._api = ui.client.agents
        self._agents = agents
        self._key = ui.keys["agents"].label

    async def send(self, text: str, *, queued: bool, interrupts: bool) -> Sent:
        """Raises only if none of them got it."""
        sent = await self._api.send(self._agents, text, queued=queued, interrupts=interrupts)
        # What an owner has not answered to is stored all the same, and must not be sent again.
        lost = [each for each in sent.failures if not isinstance(each.error, Unanswered)]
        if len(lost) == len(self._agents):
            raise lost[0].error
        if len(self._agents) > 1:
            count = plural(len(self._agents) - len(lost), "agent")
            self._ui.notices.post(f"Queued for {count}." if queued else f"Sent to {count}.")
        self._report(sent.failures)
        return sent

    async def carry_on(self) -> None:
        self._report(await self._api.for_each(self._agents, Session.carry_on))

    async def send_queue_now(self) -> None:
        async def send(session: Session) -> None:
            if not (await session.view(limit=0)).queue:
                raise PrimeError("There is nothing to send. Type a prompt first.")
            await session.interrupt_and_send()

        self._report(await self._api.for_each(self._agents, send))

    async def interrupt(self) -> None:
        if not (running := [each for each in self._agents if each.state == "running"]):
            self._ui.notices.post("There is no run to interrupt.")
            return
        self._ui.notices.post(f"Interrupted {_named(running)}. To go on: {self._key('space')}, then enter.")
        self._report(await self._api.for_each(running, Session.interrupt))

    async def pause(self) -> None:
        """Resumes them if all are paused."""
        resumes = all(each.paused for each in self._agents)
        self._report(await self._api.for_each(self._agents, lambda s: s.tree.unpause() if resumes else s.tree.pause()))

    async def stop(self) -> None:
        """It always asks, so that a stray letter stops nothing."""
        ids = {each.id for each in self._agents}
        tops = [each for each in self._agents if ids.isdisjoint(each.ancestors)]
        below = sum([await self._ui.client.session(each).tree.size() for each in tops]) - len(ids)
        title = f"Stop {_named(self._agents)}"
        if below:
            title += f" and {'its' if len(ids) == 1 else 'their'} {plural(below, 'descendant')}"
        note = "Runs and jobs end. Conversations and files stay."
        if len(ids) > 1:
            note = f"{listed([each.name for each in self._agents])}\n{note}"
        if await ConfirmDialog(self._ui, f"{title}?", note, "stop").ask():
            self._report(await self._api.for_each(tops, lambda session: session.tree.stop()))

    async def pin(self) -> None:
        await self._api.set_pinned(self._agents, not all(each.is_pinned for each in self._agents))

    async def archive(self) -> None:
        """Brings them back if all are archived."""
        archives, named = not all(each.is_archived for each in self._agents), _named(self._agents)
        await self._api.set_archived(self._agents, archives)
        where = f'The filter "archived" ({self._key("f")}) lists the agents that you archived.'
        self._ui.notices.post(f"Archived {named}. {where}" if archives else f"Brought {named} back.")

    async def mark_read(self) -> None:
        await self._api.mark_read(self._agents)

    def _report(self, failures: Sequence[Failure]) -> None:
        names: dict[str, list[str]] = {}
        for each in failures:
            names.setdefault(str(each.error), []).append(each.agent.name)
        for error, affected in names.items():
            text = f"{listed(affected)}: {error}" if len(self._agents) > 1 else error
            self._ui.notices.post(text, "error", seconds=10)


def _named(agents: Sequence[SessionInfo]) -> str:
    return agents[0].name if len(agents) == 1 else f"{len(agents)} agents"
