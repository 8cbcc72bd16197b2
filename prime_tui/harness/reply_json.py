"""Finding the JSON in a model's reply, whatever it has put around it."""

import json
import re
from typing import Any

from prime_tui.support.syntax import check_depth

_MAX_STARTS = 200


class Malformed(ValueError):
    """The message tells the model what to put right."""


def object_in(reply: str, key: str) -> dict[str, Any]:
    """The last JSON object that has this key: one before it may be a quotation or a draft."""
    decoder, found, end = json.JSONDecoder(strict=False), None, 0
    problem = "there is no JSON object in it"
    for start in [each.start() for each in re.finditer(r'\{\s*"', reply)][:_MAX_STARTS]:
        if start < end:
            continue
        try:
            value, end = decoder.raw_decode(reply, start)
            check_depth(value)
        except (ValueError, RecursionError) as error:
            problem = f"its JSON is broken or cut off ({error})"
        else:
            found = value if key in value else found
            problem = problem if "broken" in problem else f'its JSON has no "{key}"'
    if found is None:
        raise Malformed(problem)
    return dict(found)
