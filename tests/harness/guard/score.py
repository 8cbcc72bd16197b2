"""`make guard`: score the guard on labelled lessons. With a model, its review is scored too."""

import argparse
import asyncio
import contextlib
import json
import random
import sys
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from prime_tui.agent.prompts import prompt
from prime_tui.api import Client, Options
from prime_tui.core.lessons import Check, Finding
from prime_tui.harness.guard import model_review
from prime_tui.harness.guard.inputs import Case
from prime_tui.harness.guard.static_checks import inspect
from prime_tui.providers.errors import ProviderError
from prime_tui.runtime.base.clock import Clock
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.model.aside_model import AsideModel
from prime_tui.runtime.model.client import ModelClient
from prime_tui.store import Store
from prime_tui.support.codec import from_plain
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home

HELD_OUT = [Path(__file__).with_name(name) for name in ("held_out.jsonl", "held_out_effects.jsonl")]


@dataclass
class Outcome:
    line: int
    case: Case
    expected: set[str]
    static: list[Finding]
    reviewed: list[Finding] | None = None
    """None if the model was not asked, or gave nothing usable."""
    problem: str = ""
    """Why the review could not be read."""
    found: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.found = {each.check for each in [*self.static, *(self.reviewed or [])]}


def read(path: Path) -> list[Outcome]:
    """Each lesson of a file, with what the static checks find."""
    results = []
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
        if line.strip():
            fields = json.loads(line)
            expected = set(from_plain(tuple[Check, ...], fields.pop("expect")))
            case = from_plain(Case, fields)
            results.append(Outcome(number, case, expected, inspect(case)))
    return results


@contextlib.asynccontextmanager
async def reviewer(model: str) -> AsyncIterator[AsideModel]:
    """With the user's config and keys, and a throwaway store. No backup model may answer in its place."""
    setup = Client.setup_in(Home.locate(), options=Options(model=model))
    setup = replace(setup, config=replace(setup.config, backup_model=None))
    with tempfile.TemporaryDirectory(prefix="prime-tui-guard.") as folder:
        scratch = Home.at(Path(folder))
        async with Store.open(scratch.data_dir) as store:
            session = await store.write(
                lambda db: db.sessions.get(
                    db.sessions.create(cwd=".", project=".", model=model, thinking=setup.config.thinking)
                )
            )
            services = Services(scratch, store, Clock())
            try:
                client = ModelClient.without_runner(services, session, setup)
                yield AsideModel(client, model, "review")
            finally:
                await services.close()


async def review(results: list[Outcome], aside: AsideModel) -> list[Outcome]:
    """As in a session: only what the static checks let through, with one repair of a bad answer."""
    room, reviewed = await aside.room(), []
    for number, each in enumerate(results, 1):
        outcome = each
        if model_review.is_needed(each.static):
            print(f"reviewing {number} of {len(results)}", file=sys.stderr)
            try:
                question = model_review.question(each.case, room)
                outcome = replace(
                    each, reviewed=await aside.ask(prompt("review"), question, model_review.read_findings)
                )
            except (PrimeError, model_review.TooLong) as error:
                if isinstance(error, ProviderError) and not aside.tokens:
                    raise  # It has never answered, so the key or the address is probably wrong.
                outcome = replace(each, problem=str(error))
        reviewed.append(outcome)
    return reviewed


def report(results: list[Outcome], *, has_model: bool) -> list[str]:
    faulty, fine = [each for each in results if each.expected], [each for each in results if not each.expected]
    stages = {"static": lambda each: {finding.check for finding in each.static}}
    if has_model:
        stages["with review"] = lambda each: each.found
    rows = [["", *(f"{stage}: {column}" for stage in stages for column in ("caught", "false alarms"))]]
    for check in [*sorted({check for each in results for check in each.expected | each.found}), None]:
        row = [check or "any finding"]
        for found in stages.values():
            for group in ([each for each in faulty if check is None or check in each.expected], fine):
                count = sum(check in found(each) if check else bool(found(each)) for each in group)
                row.append(f"{count}/{len(group)}")
        rows.append(row)
    lines = [f"{row[0]:<17}" + "".join(map(_under, row[1:], rows[0][1:])) for row in rows]
    if has_model:
        unread = [each for each in results if each.problem]
        asked = len(unread) + sum(each.reviewed is not None for each in results)
        lines.append(
            f"{len(unread)} of {asked} reviews could not be read, {sum(not each.expected for each in unread)} of them "
            "of fine lessons. A session holds these; the table gives the model no credit or blame for them."
        )
        lines += [f"  {problem}" for problem in list(dict.fromkeys(each.problem for each in unread))[:3]]
    return lines


def _under(text: str, heading: str) -> str:
    return text.rjust(len(heading) + 2)


async def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="make guard", description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", default=HELD_OUT, help="by default, the held-out sets")
    parser.add_argument("--model", help="provider/id, as in the config")
    parser.add_argument("--sample", type=int, metavar="N", help="only N lessons of each file, the same ones each time")
    parser.add_argument("--misses", action="store_true", help="list each lesson whose findings differ from its labels")
    arguments = parser.parse_args(words)
    if arguments.sample is not None and arguments.sample < 1:
        parser.error("--sample must be at least 1")
    async with reviewer(arguments.model) if arguments.model else contextlib.nullcontext() as aside:
        for path in arguments.files:
            results = read(path)
            if arguments.sample:
                results = random.Random(0).sample(results, min(arguments.sample, len(results)))
            if aside:
                results = await review(results, aside)
            print(f"{path.name}: {len(results)} lessons", *report(results, has_model=bool(aside)), sep="\n")
            for each in results:
                if arguments.misses and each.expected != each.found:
                    print(f"line {each.line}: {each.case.title!r} is {sorted(each.expected)}, got {sorted(each.found)}")
            print(flush=True)
        if aside:
            print(f"{arguments.model} used {aside.tokens:,} tokens.")


if __name__ == "__main__":
    try:
        asyncio.run(main(sys.argv[1:]))
    except (PrimeError, OSError) as error:
        sys.exit(str(error))
