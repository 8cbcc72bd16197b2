"""Show the git branch in the status line, and tell each agent of the latest commits."""

from prime_tui.extensions import Session, SessionStart, on, status


@status
async def branch(session: Session) -> str:
    return (await session.run("git", "branch", "--show-current")).stdout


@on(SessionStart)
async def latest_commits(event: SessionStart) -> str:
    return (await event.session.run("git", "log", "--oneline", "-5")).stdout
