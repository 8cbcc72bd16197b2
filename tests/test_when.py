import datetime
from zoneinfo import ZoneInfo

import pytest

from prime_tui.core.when import parse_when, split_when
from prime_tui.support.errors import UsageError

ZONE = ZoneInfo("America/New_York")


@pytest.fixture(autouse=True)
def _zone(monkeypatch):
    monkeypatch.setenv("TZ", ZONE.key)


def at(text):
    return datetime.datetime.fromisoformat(text).replace(tzinfo=ZONE).timestamp()


def runs(text, start, count):
    when, moments = parse_when(text, at(start)), []
    due = when.first
    while due and len(moments) < count:
        moments.append(datetime.datetime.fromtimestamp(due, ZONE).strftime("%d %H:%M %Z"))
        due = when.after(due, due)[1]
    return moments


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("in 30m", ["13 12:30 EST"]),
        ("In an hour", ["13 13:00 EST"]),
        ("every 10 minutes", ["13 12:10 EST", "13 12:20 EST"]),
        ("1h30m", ["13 13:30 EST", "13 15:00 EST"]),
        ("every day", ["14 13:00 EDT", "15 13:00 EDT"]),
        ("14:30", ["13 14:30 EST"]),
        ("at 9am", ["14 09:00 EDT"]),
        ("tomorrow 12:15 pm", ["14 12:15 EDT"]),
        ("2027-03-20 08:00", ["20 08:00 EDT"]),
        ("2027-03-20T08:00Z", ["20 04:00 EDT"]),
        ("daily at 9:00", ["14 09:00 EDT", "15 09:00 EDT"]),
        ("every weekday at 6pm", ["15 18:00 EDT", "16 18:00 EDT"]),
        ("30 2 * * *", ["14 03:00 EDT", "15 02:30 EDT"]),
        ("0 9 * * mon", ["15 09:00 EDT", "22 09:00 EDT"]),
    ],
)
def test_times_on_the_eve_of_the_clocks_going_forward(text, expected):
    assert runs(text, "2027-03-13 12:00", 2) == expected


def test_a_time_that_the_clocks_repeat_runs_once_but_an_hourly_line_runs_each_hour():
    assert runs("30 1 * * *", "2027-11-06 12:00", 2) == ["07 01:30 EDT", "08 01:30 EST"]
    assert runs("30 * * * *", "2027-11-07 01:00", 3) == ["07 01:30 EDT", "07 01:30 EST", "07 02:30 EST"]


def test_missed_runs_are_counted_and_the_phase_is_kept():
    start = at("2027-01-04 08:00")
    assert parse_when("every 1m", start).after(start + 60, start + 335) == (5, start + 360)
    assert parse_when("0 9 * * *", start).after(start + 3600, at("2027-01-07 10:00")) == (4, at("2027-01-08 09:00"))


@pytest.mark.parametrize("text", ["", "soon", "5", "25:00", "13pm", "every", "61 * * * *", "0 0 31 2 *", "in -5m"])
def test_what_cannot_be_read_gets_examples(text):
    with pytest.raises(UsageError, match='"every 10m"'):
        parse_when(text, at("2027-01-04 08:00"))


@pytest.mark.parametrize(
    "line", ["every 10m check 5 jobs", "10 minutes -- check 5 jobs", '"*/10 * * * *" check 5 jobs']
)
def test_a_line_is_split_after_its_time(line):
    when, text = split_when(line, at("2027-01-04 08:00"))
    assert (when.first, text) == (at("2027-01-04 08:10"), "check 5 jobs")


@pytest.mark.parametrize("line", ["daily at 9 check", "weekly on monday at 9am check", "14:30 tomorrow check"])
def test_a_time_that_is_only_half_understood_is_refused(line):
    with pytest.raises(UsageError, match="Begin with when"):
        split_when(line, at("2027-01-04 08:00"))
