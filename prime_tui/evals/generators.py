"""Long-context tasks of any size. The same seed and size always give the same task."""

import hashlib
import json
import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from prime_tui.support.paths import write_private

_CITIES = ("Lisbon", "Osaka", "Quito", "Tallinn", "Nairobi", "Perth", "Calgary", "Izmir")
_GOODS = ("lamps", "kettles", "chairs", "rugs", "clocks", "mirrors")
_STATES = ("delivered", "returned", "lost")
_CHATTER = (
    "The {goods} for {city} were counted again, and nothing was missing.",
    "Someone in {city} asked whether locker {number} has a spare key.",
    "A visitor guessed that locker {number} opens with {code}, which was wrong.",
    "Invoice {code} for {goods} was sent to {city}.",
)
_LINE_CHARACTERS = 60


@dataclass(frozen=True)
class Sample:
    """A task that holds its files, rather than naming them."""

    id: str
    prompt: str
    expected: str | None = None
    check: str | None = None
    context: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    scorer: str | None = None


def aggregation(seed: int, size: int = 200_000) -> Sample:
    """About `size` characters of orders, and a question that depends on all of them. Seeds take three in turn."""
    rng = random.Random(f"aggregation {seed}")
    orders = [
        (rng.choice(_CITIES), rng.choice(_GOODS), rng.randint(1, 99), rng.choice(_STATES))
        for _ in range(max(1, size // _LINE_CHARACTERS))
    ]
    city, goods, _, state = rng.choice(orders)
    if seed % 3 == 0:
        question = f"How many orders to {city} have the status {state}?"
        answer = str(sum((each[0], each[3]) == (city, state) for each in orders))
    elif seed % 3 == 1:
        question = f"What is the total quantity of {goods} in the orders with the status {state}?"
        answer = str(sum(each[2] for each in orders if (each[1], each[3]) == (goods, state)))
    else:
        question = f"Which city has the most orders of {goods}? In a tie, give the first in alphabetical order."
        counts = Counter(each[0] for each in orders if each[1] == goods)
        answer = max(sorted(counts), key=counts.__getitem__)
    text = "".join(
        "order={:06} city={} goods={} quantity={} status={}\n".format(number, *order)
        for number, order in enumerate(orders, 1)
    )
    return Sample(f"aggregation-{seed}", f"`context` lists orders, one a line. {question}", answer, context=text)


def retrieval(seed: int, size: int = 200_000) -> Sample:
    """About `size` characters of notes that hide a code: stated once, changed later, or two steps away."""
    rng = random.Random(f"retrieval {seed}")
    locker, other = rng.sample(range(100, 1000), 2)
    code, old, decoy = rng.sample(range(100_000, 1_000_000), 3)
    facts = [f"The code of locker {other} was set to {decoy}.", f"The code of locker {locker} was set to {code}."]
    question = f"What is the code of locker {locker}?"
    if seed % 3 == 1:
        facts.insert(0, f"The code of locker {locker} was set to {old}.")
        question = f"What is the latest code of locker {locker}?"
    elif seed % 3 == 2:
        facts += [f"Marit keeps her things in locker {locker}.", f"Anselm keeps his things in locker {other}."]
        question = "What is the code of Marit's locker?"
    lines = [
        rng.choice(_CHATTER).format(
            goods=rng.choice(_GOODS),
            city=rng.choice(_CITIES),
            number=rng.randrange(100, 1000),
            code=rng.randrange(10_000, 100_000),
        )
        for _ in range(max(len(facts), size // _LINE_CHARACTERS))
    ]
    for place, fact in zip(sorted(rng.sample(range(len(lines)), len(facts))), facts, strict=True):
        lines[place] = fact
    prompt = f"`context` holds a depot's notes, oldest first. {question}"
    return Sample(f"retrieval-{seed}", prompt, str(code), context="\n".join(lines) + "\n")


def write_suite(folder: str | Path, samples: Iterable[Sample]) -> Path:
    """Write tasks.jsonl and the files that it names, and return its path."""
    folder, lines, contexts = Path(folder), [], dict[bytes, str]()
    for number, sample in enumerate(samples, 1):
        line = {"id": sample.id, "prompt": sample.prompt, "expected": sample.expected, "check": sample.check}
        line["scorer"] = sample.scorer
        if sample.context is not None:
            digest = hashlib.sha256(sample.context.encode(errors="replace")).digest()
            if digest not in contexts:  # Many questions may be about one long text.
                contexts[digest] = f"contexts/{number}.txt"
                write_private(folder / contexts[digest], sample.context)
            line["context"] = contexts[digest]
        for name, text in sample.files.items():
            line["folder"] = start = f"folders/{number}"
            write_private(folder / start / name, text)
        lines.append(json.dumps({key: value for key, value in line.items() if value is not None}) + "\n")
    write_private(folder / "tasks.jsonl", "".join(lines))
    return folder / "tasks.jsonl"
