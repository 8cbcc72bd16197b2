"""What an agent asks the user, and what they answer. These events are stored: add, never rename."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from prime_tui.support.errors import UsageError

MAX_QUESTION = 4000
MAX_OPTIONS = 20
MAX_OPTION = 300
MAX_ANSWER = 50_000


@dataclass(frozen=True)
class QuestionAsked:
    """The user may always answer in their own words, whatever the options."""

    tag: ClassVar[str] = "question_asked"
    text: str
    options: tuple[str, ...] = ()
    multiple: bool = False
    default: tuple[str, ...] | None = None
    """The answer to take where nobody can give one."""

    def chosen_by(self, typed: str) -> tuple[str, ...] | None:
        """The options that a line names, by their text or number, with commas between several. Else None."""
        names = {str(number): option for number, option in enumerate(self.options, 1)}
        # An option that is itself a number means that option, and not the one in that place.
        names |= {option.casefold(): option for option in self.options} | {option: option for option in self.options}
        for words in ([typed], typed.split(",") if self.multiple else []):
            found = [names.get(word.strip()) or names.get(word.strip().casefold()) for word in words]
            if found and all(found):
                return tuple(dict.fromkeys(filter(None, found)))
        return None

    def answer_in(self, typed: str) -> tuple[str, ...]:
        if not 0 < len(typed.strip()) <= MAX_ANSWER:
            raise UsageError(f"An answer needs 1 to {MAX_ANSWER:,} characters.")
        return self.chosen_by(typed) or (typed.strip(),)


@dataclass(frozen=True)
class QuestionAnswered:
    tag: ClassVar[str] = "question_answered"
    choices: tuple[str, ...]
    how: Literal["answered", "default", "declined"] = "answered"


@dataclass(frozen=True)
class PlanProposed:
    tag: ClassVar[str] = "plan_proposed"
    text: str


@dataclass(frozen=True)
class PlanReviewed:
    """`text` is the plan as the user edited it, or what they want changed."""

    tag: ClassVar[str] = "plan_reviewed"
    verdict: Literal["approved", "edited", "sent_back"]
    text: str = ""


Asked = QuestionAsked | PlanProposed
Answer = QuestionAnswered | PlanReviewed
