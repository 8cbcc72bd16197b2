import itertools
import math
import re

import pytest

from prime_tui.evals import confidence_intervals, generators
from prime_tui.evals.answer_matching import matches
from prime_tui.evals.task_file import read_suite
from prime_tui.support.errors import UsageError


@pytest.mark.parametrize(
    ("reply", "expected", "is_right"),
    [
        ("17", "17", True),
        ("I counted 3 kinds.\n**Answer:** 17.", "17", True),
        ("There are 1,700 orders.", "1700", True),
        ("Answer: 2.50", "2.5", True),
        ("The answer is `Lisbon`.", "lisbon", True),
        ("Answer:\n```\nOsaka\n```", "Osaka", True),
        ("Answer: \\boxed{x^{2}}", "x^{2}", True),
        pytest.param("\\boxed{" * 100_000, "7", False, id="a model that loops"),
        ("17", "7", False),
        ("7", "17", False),
        ("-7", "7", False),
        ("0.7", "7", False),
        ("7", "007", False),
        ("Answer: 6, 7 or 8", "7", False),
        ("It is not 7", "7", False),
        ("Answer: Lisbon, Osaka", "Osaka", False),
        ("- 5\n- 6\n- 7", "7", False),
        ("", "7", False),
    ],
)
def test_answers(reply, expected, is_right):
    assert matches(reply, [expected]) == is_right


def test_task_files_as_people_save_them(tmp_path):
    path = tmp_path / "t.jsonl"
    text = '\r\n{"Question": "é?", "answer": 4.50, "id": 1, "tags": []}\r\n\r\n{"prompt": "b", "expected": [true, 0]}'
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        tasks = [(each.id, each.prompt, each.expected) for each in read_suite(path).tasks]
        assert tasks == [("1", "é?", ("4.50",)), ("task-2", "b", ("true", "0"))]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("{oops", "not valid JSON"),
        ('{"prompt": "a"}', "needs expected"),
        ('{"promt": "a", "expected": 1}', "Did you mean prompt"),
        ('{"prompt": "a", "expected": 1, "context": "none.txt"}', "does not exist"),
        ('{"prompt": "a", "expected": 1, "context": "t.jsonl"}', "holds the answers"),
        ('{"prompt": "a", "check": "sh $EVAL_DIR/none.sh"}', "does not exist"),
        ('{"prompt": "a", "expected": 1, "id": "one"}', "line 1"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, problem):
    (tmp_path / "t.jsonl").write_text('{"id": "one", "prompt": "a", "expected": 1}\n\n' + line)
    with pytest.raises(UsageError, match=f"line 3: .*{problem}"):
        read_suite(tmp_path / "t.jsonl")


def test_the_pass_rate_has_wilsons_interval():
    rate = confidence_intervals.pass_rate([1] * 8 + [0] * 2)
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)


def test_a_difference_needs_six_tasks():
    assert [confidence_intervals.difference([1] * count).low > 0 for count in range(1, 8)] == [False] * 5 + [True] * 2
    assert (
        confidence_intervals.difference([1] * 10 + [-1]).low > 0 > confidence_intervals.difference([1] * 9 + [-1]).low
    )
    assert confidence_intervals.difference([-1] * 6).high < 0 < confidence_intervals.difference([0] * 2000).high < 0.01


@pytest.mark.parametrize(("win", "loss"), [(0.5, 0.5), (0.2, 0.2), (0.6, 0.1), (0.9, 0.0)])
def test_the_interval_of_a_difference_keeps_its_promise(win, loss):
    count, too_high = 14, 0
    for wins, losses in itertools.product(range(count + 1), repeat=2):
        if (ties := count - wins - losses) >= 0:
            ways = math.comb(count, wins) * math.comb(count - wins, losses)
            chance = ways * win**wins * loss**losses * (1 - win - loss) ** ties
            too_high += chance * (
                confidence_intervals.difference([1] * wins + [-1] * losses + [0] * ties).low > win - loss
            )
    assert too_high <= 0.025


def test_generated_answers_follow_from_their_contexts():
    count = generators.aggregation(0, 50_000)
    city, state = re.search(r"to (\w+) have the status (\w+)", count.prompt).groups()
    assert int(count.expected) == len(re.findall(f"city={city} .* status={state}", count.context)) > 0
    for size in (1, 50_000):
        latest = generators.retrieval(1, size)
        locker = re.search(r"locker (\d+)", latest.prompt)[1]
        assert re.findall(rf"code of locker {locker} was set to (\d+)", latest.context)[1:] == [latest.expected]
    assert 45_000 < len(latest.context) < 60_000
    assert latest == generators.retrieval(1, 50_000) != generators.retrieval(4, 50_000)
