"""Seeded random input. To fuzz instead, give each test some CPU time: FUZZ_SECONDS=5 FUZZ_SEED=any pytest tests/parsers"""

import os
import random
import time

import pytest

ODD_TEXT = (
    *" \t\n\r\0\x1b\x7f\x85\x9b\xa0\u2028\u202e\ufeff\u0301\udc80",
    *"\"'`\\/#:;,.=-+*?!@$%&|~^_()[]{}<>",
    *("é", "ß", "İ", "ǅ", "²", "٣", "９", "错", "😀", "0", "1", "-1", "9" * 25, "1e999", "nan", "a", "Z"),
)
ODD_VALUES = (None, True, False, 0, -1, 1.5, 2**63, 10**400, 1e308, float("inf"), float("nan"), "", " ", "\0", "\ud83d")


class Maker(random.Random):
    """Makes input that is nearly right, since that gets furthest into a parser."""

    last = None

    def words(self, *vocabulary, most=8):
        pieces = [self.choice(vocabulary if vocabulary and self.random() < 0.8 else ODD_TEXT) for _ in range(most)]
        return self._made(self.choice(("", " ")).join(pieces[: self.randint(0, most)]))

    def garbled(self, *samples):
        text = self.choice(samples)
        for _ in range(self.randint(0, 3)):
            start = self.randint(0, len(text))
            end = start + self.choice((0, 0, 1, 3, 20))
            text = text[:start] + self.choice(("", text[start:end] * 2, *self.sample(ODD_TEXT, 3))) + text[end:]
        return self._made(text)

    def damaged(self, value):
        """A JSON value with about one part in twenty replaced or missing."""
        if self.random() < 0.04:
            return self._made(self.choice((*ODD_VALUES, [], {}, [value], {"a": value}, self.words())))
        if isinstance(value, dict):
            value = {key: self.damaged(each) for key, each in value.items() if self.random() > 0.01}
        elif isinstance(value, list):
            value = [self.damaged(each) for each in value]
        return self._made(value)

    def saved(self, path, text):
        path.write_bytes(text.encode(errors="surrogatepass"))
        return path

    def _made(self, value):
        self.last = value
        return value


@pytest.fixture
def make(request):
    maker = Maker(f"{request.node.name} {os.environ.get('FUZZ_SEED', '')}")
    yield maker
    print(f"The last input: {maker.last!r:.2000}")


@pytest.fixture
def rounds(record_property):
    def rounds(count=200):
        end, done = time.process_time() + float(os.environ.get("FUZZ_SECONDS", "0")), 0
        while done < count or time.process_time() < end:
            yield (done := done + 1)
        record_property("rounds", done)

    return rounds
