"""What people type is understood, or refused in words. Nothing else may happen."""

import contextlib
import math
import re

import pytest

from prime_tui.api.attachments import compose
from prime_tui.api.slash_changes import changed_limits
from prime_tui.api.slash_commands import COMMANDS, InboxCommand, parse, split
from prime_tui.core.config import Limits
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import UserMessage
from prime_tui.core.lessons import Reference
from prime_tui.core.when import parse_when, split_when
from prime_tui.support.errors import UsageError
from prime_tui.support.quantities import parse_amount, parse_duration, parse_past
from prime_tui.ui.widgets.completions import Completer

NOW = 1_800_000_000
TIMES = (
    *("in 30m", "every 10 minutes", "1h30m", "14:30", "tomorrow 9am", "2027-01-31 09:00", "9999-12-31T23:59-12:00"),
    *("daily at 9:00", "every friday 6pm", "0 9 * * 1-5", "*/5 1,2 L * 5#2", "@weekly", "0001-01-01", "2h ago"),
)


@pytest.mark.parametrize("zone", ["UTC", "Australia/Lord_Howe"])
def test_a_time_is_in_the_future_and_its_text_reads_back(make, rounds, monkeypatch, zone):
    monkeypatch.setenv("TZ", zone)
    for _ in rounds():
        try:
            when = parse_when(make.garbled(*TIMES), NOW)
        except UsageError:
            continue
        count, following = when.after(when.first, when.first)
        assert (when.first > NOW, count, parse_when(when.text, NOW)) == (True, 1, when)
        assert following is None or following > when.first


def test_the_instruction_after_a_time_is_kept_as_typed(make, rounds):
    for _ in rounds():
        text = make.words("check", "5", "at", "--", "CI").strip()
        assert split_when(f"{make.choice(TIMES[:6])} -- {text}", NOW)[1] == text
        with contextlib.suppress(UsageError):
            line = f"{make.garbled(*TIMES)} {text}"
            assert line.rstrip().endswith(split_when(line, NOW)[1])


def test_durations_and_amounts_mean_what_was_typed(make, rounds):
    for _ in rounds():
        days, minutes, number, gap = (
            make.randrange(99),
            make.randrange(999),
            make.randrange(10**12),
            make.choice(("", " ")),
        )
        assert parse_duration(f"{days}D{gap}{minutes}{gap}m") == days * 86_400 + minutes * 60
        assert (parse_amount(f"${number:,}"), parse_amount(f"{minutes}.5K")) == (number, minutes * 1000 + 500)


@pytest.mark.parametrize("parse", [parse_amount, parse_duration, parse_past])
def test_a_quantity_is_finite(make, rounds, parse):
    for _ in rounds():
        with contextlib.suppress(UsageError):
            assert math.isfinite(parse(make.garbled("$1,500", "2.5m", "1" + ",000" * 120, *TIMES)))


def test_limits_are_never_negative(make, rounds):
    for _ in rounds():
        with contextlib.suppress(UsageError):
            limits = changed_limits(
                Limits(), make.words("$20", "tokens", "2m", "usd", "off", "depth", "0", ".5", most=4)
            )
            assert min(limits.max_depth + 1, limits.max_agents, limits.budget_tokens or 1, limits.budget_usd or 1) > 0


def test_a_reference_fits_in_the_store(make, rounds):
    for _ in rounds():
        with contextlib.suppress(UsageError):
            assert 0 <= Reference.parse(make.garbled("r12", "E7.3", "9" * 15)).number < 2**63


def test_a_command_is_written_as_it_is_read(make, rounds):
    lines = ("/compact a b", "/refine --global a", "/btw why", "/deny no", "/thinking low", "/jobs kill 3", "!ls")
    for _ in rounds():
        with contextlib.suppress(UsageError):
            if isinstance(command := parse(make.garbled(*lines, "/model a/b", "/allow all")), InboxCommand):
                assert parse(str(command)) == command


def test_a_slash_line_is_a_name_and_the_rest(make, rounds):
    for _ in rounds():
        line = make.garbled(
            f"/{make.choice(list(COMMANDS))}", f"/{make.choice(list(COMMANDS))} a\nb", "/tmp/a b"
        ).strip()
        with contextlib.suppress(UsageError):
            parse(line)
        name, argument = split(line)
        assert not name or f"/{name} {argument}".split() == line.split()


def test_a_completed_mention_attaches_its_file(make, rounds, tmp_path):
    for number in rounds(50):
        (folder := tmp_path / str(number)).mkdir()
        name = "f" + "".join(make.choices("ab .'(é错#@-,", k=4))
        (folder / name).write_text(name, "utf-8")
        completer = Completer(folder, {}, lambda _: [])
        (choice,) = completer.offer("see @F").choices
        assert [each.text for each in compose(f"see {choice.text} now", folder, [], Secrets()).files] == [name]


def test_half_a_path_is_never_an_error(make, rounds, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/b c").write_text("text")
    completer = Completer(tmp_path, {}, lambda _: [])
    for _ in rounds():
        typed = make.garbled("see @a/b", '@"a/b c"', "@~/a", "@~a", "./a/b", "@" + "a" * 300)
        offer = completer.offer(typed, with_bare_paths=True)
        assert offer is None or typed.endswith(offer.typed)
        if typed.strip():
            assert {each.text for each in compose(typed, tmp_path, [], Secrets()).files} <= {"text"}


async def test_any_words_of_a_message_find_it(make, rounds, client, session):
    vocabulary = ("AND", "OR", "NOT", "NEAR", "text:", "foo_bar", "café", "错误", "->", "Refresh")
    for _ in rounds(60):
        text = make.words(*vocabulary, most=6)
        body = UserMessage(text.encode(errors="replace").decode())
        await client.store.write(lambda db, body=body: db.events.append(session.id, body))
        hits = [hit.event.body for _, hit in await client.search(text, 1)]
        assert hits == [body] or not re.search(r"\w\w", text)
