"""`prime-tui arc play`."""

import argparse
import asyncio
import json
import time

from prime_tui.adapters.arc.play import Outcome, Player, Settings
from prime_tui.api import Client
from prime_tui.cli.output import print_json, print_table, say
from prime_tui.cli.session_from_flags import options_from
from prime_tui.cli.signals import until_signalled
from prime_tui.evals.evaluation import cost_label
from prime_tui.support.codec import to_plain
from prime_tui.support.paths import Home, existing_dir, write_private
from prime_tui.support.text import one_line, plural


async def play(home: Home, arguments: argparse.Namespace) -> int:
    settings = Settings(
        folder=existing_dir(arguments.offline) if arguments.offline else None,
        max_actions=arguments.max_actions or Settings.max_actions,
        seconds=arguments.run_timeout or Settings.seconds,
        parallel=arguments.parallel or Settings.parallel,
    )
    async with Client.open(home) as client:
        player = Player(client, options_from(arguments), settings, lambda e: say(one_line(f"{e.game}: {e.ending}")))
        if not player.outcome.is_sandboxed:
            say("There is no sandbox here, so an agent that searches the disk can read the games' source.")
        work = asyncio.create_task(player.play([each for word in arguments.games or () for each in word.split(",")]))
        if not (status := await until_signalled(work)):
            work.result()
    outcome, path = player.outcome, home.data_dir / "arc" / f"scorecard-{time.strftime('%Y%m%d-%H%M%S')}.json"
    write_private(path, json.dumps(to_plain(outcome), indent=2))
    if arguments.json:
        print_json(to_plain(outcome))
    else:
        _print(outcome)
        print(f"Scorecard  {path}")
    return status or int(any(each.has_failed for each in outcome.games))


def _print(outcome: Outcome) -> None:
    scores, rows = {each["id"]: each for each in outcome.scorecard.get("environments", ())}, []
    for each in outcome.games:
        card = scores.get(each.game)
        figures = (f"{card['score']:.1f}", f"{card['levels_completed']}", f"{card['actions']:,}") if card else ("",) * 3
        spent = f"{each.tokens:,}", cost_label(each.cost)
        rows.append((each.game, *figures, *spent, each.session, one_line(each.ending, 70)))
    print_table(("GAME", "SCORE", "LEVELS", "ACTIONS", "TOKENS", "COST", "SESSION", "END"), rows)
    # The toolkit's mean leaves out the games that were never started.
    games = f"{len(scores):,} of {plural(len(outcome.games), 'game')}"
    score = f"{outcome.scorecard['score']:.1f}, by the toolkit, over {games}" if scores else "none: no game was started"
    print(f"\nScore      {score}")
    for game, card in scores.items():
        for message in (run["message"] for run in card["runs"] if run["message"]):
            print(one_line(f"Not scored {game} counts as 0. The toolkit says: {message}.", 200))
