import difflib
import random

import pytest

from prime_tui.core.diffs import parse_hunks
from prime_tui.ui.changes.layout import DiffLayout


@pytest.mark.parametrize("is_split", [False, True])
def test_every_row_has_the_line_that_its_number_names(is_split):
    chance = random.Random(1)
    for _ in range(200):
        old = [chance.choice(["", "+", "-x", "@@ -1 +1 @@", str(n)]) for n in range(chance.randrange(40))]
        new = [each for line in old for each in chance.choice([[line]] * 6 + [[], ["y"], [line, "z", "z"]])]
        hunks = parse_hunks("\n".join(difflib.unified_diff(old, new, lineterm="")))
        layout = DiffLayout(hunks, is_split=is_split)
        rows = [layout[index] for index in range(len(layout))]
        assert all(old[row.old.number - 1] == row.old.text for row in rows if row.old)
        assert all(new[row.new.number - 1] == row.new.text for row in rows if row.new)
        assert [row.new.text for row in rows if row.new] == [line for hunk in hunks for line in hunk.side("+")]
        assert [row.old.text for row in rows if row.old and row.old.sign == "-"] == [
            line[1:] for hunk in hunks for line in hunk.lines if line[0] == "-"
        ]
