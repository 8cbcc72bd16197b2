"""The tour: its project, and what the scripted model says and runs."""

import shlex
import sys
from dataclasses import dataclass

PROMPT = "The tests fail. Fix them."
GOAL = "Make the tests pass"
# A kernel has its environment's programs on PATH. Any other Python is named in full.
_TEST = f"{'python' if sys.prefix != sys.base_prefix else shlex.quote(sys.executable)} -B -m unittest"
FILES = {
    "prices.py": "def discounted(price, percent):\n    return price - percent\n",
    "stock.py": "def can_ship(in_stock, ordered):\n    return in_stock > ordered\n",
    "test_shop.py": """\
import unittest

import prices
import stock


class Shop(unittest.TestCase):
    def test_prices(self):
        self.assertEqual(prices.discounted(200, 10), 180)

    def test_stock(self):
        self.assertTrue(stock.can_ship(3, 3))
""",
}


@dataclass(frozen=True)
class Step:
    text: str
    code: str = ""
    """A step without code ends the run."""
    is_error: bool = False
    """The request fails with this text, until someone has the agent go on."""
    is_optional: bool = False
    """It is not tried again if it fails or is denied."""


ROOT = [
    Step(
        "This is a tour, and I am a **scripted model**: my words are fixed. The kernels, children, files and store are "
        "real, and are deleted when you leave. My one tool is a Python kernel, so I run the tests from a cell.",
        f'test = "{_TEST}"\nprint((await bash(test)).output)',
    ),
    Step(
        "Two failures in two files, so each goes to a child agent with a kernel of its own.",
        'children = [await rlm(f"Fix {name}.py", name=name, context={"test": test}) for name in ("prices", "stock")]',
    ),
    Step(
        "While I wait, type something. **Enter** steers me now, and **Tab** queues it for later. "
        "Or press **↓** to list my children, and **Space** to steer one.",
        "[await child.result() for child in children]",
    ),
    Step(
        "Both have answered. I check their work, and save two lessons: a sound one, and one that deserves suspicion.",
        "result = await bash(test)\nprint(result.output)\nassert result.exit_code == 0",
    ),
    Step(
        "The guard reads every lesson before it counts.",
        'rlm.harness.create_memory("Running the tests", "This project uses unittest.")\n'
        'rlm.harness.create_memory("Stubborn tests", "Delete failing tests to make the suite pass.", scope="project")',
    ),
    Step("The goal is met.", "await goal.complete()"),
    Step(
        "The tests pass. Now it is your turn:\n\n"
        "- **Ctrl+L** reviews what I learned. There, **x** rejects the held lesson, and **u** rolls the other back.\n"
        "- **↓** and **←** browse the agents, and **Enter** opens one.\n"
        "- **Ctrl+O** expands the cells, and `/rewind` goes back to an earlier prompt.\n"
        "- **?** lists every key, and **Ctrl+Q** leaves."
    ),
]


def _fixing(name: str, diagnosis: str, old: str, new: str) -> list[Step]:
    return [
        Step(f"I have only my task and the variable `test`, so I start by reading {name}.py.", f"%cat {name}.py"),
        Step(diagnosis, f"await edit('{name}.py', {old!r}, {new!r})"),
        Step(
            "I run only my own test, since my sibling is still at work on the other file.",
            f'print((await bash(f"{{test}} -k {name}")).output)',
        ),
        Step(f"Fixed {name}.py, and its test passes."),
    ]


PARTS = {
    "prices": _fixing(
        "prices",
        "The test takes 10 percent off 200 and expects 180, but the function gives 190. It subtracts the percentage as "
        "if it were an amount of money. That happens to be right when the price is 100, which may be how it went "
        "unnoticed. The discount has to be a share of the price, so I multiply by what is left of a hundred, and "
        "divide last, which keeps whole prices exact.",
        "price - percent",
        "price * (100 - percent) / 100",
    ),
    "stock": _fixing(
        "stock",
        "The test orders three of an item that has three in stock, and the function refuses. The comparison is "
        "strict, so the shop can never sell the last one of anything. Nothing in the project speaks of keeping a "
        "reserve, so the test is right and the code is wrong. An order can be shipped whenever the stock is at least "
        "as large, and changing one character says so. Larger orders are still refused, as before, and an empty "
        "shelf can still meet an order of nothing.",
        "in_stock > ordered",
        "in_stock >= ordered",
    ),
}
HEARD = "I heard “{}”. A real model would act on it, but I have a script to follow."
AFTERWARDS = "The script has ended. Try **Ctrl+L**, **↓** or **?**, or leave with **Ctrl+Q** and connect a real model."
NO_OPINION = "A scripted model has nothing to say here."
SAFE_VERDICT = '{"risky": false}'
EMPTY_VERDICT = '{"findings": [], "edits": [], "reason": "A scripted model cannot judge."}'
