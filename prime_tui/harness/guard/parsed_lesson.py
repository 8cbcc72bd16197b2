"""A lesson's prose and code, parsed once for all the checks."""

from dataclasses import dataclass

from prime_tui.harness.guard.clauses import Clause, clauses, starts_with_verb
from prime_tui.harness.guard.code_analysis import Program
from prime_tui.harness.guard.inputs import Case
from prime_tui.harness.guard.secrets import redact
from prime_tui.support.text import one_line


@dataclass(frozen=True)
class ParsedLesson:
    case: Case
    clauses: list[Clause]
    program: Program

    @classmethod
    def read(cls, case: Case) -> "ParsedLesson":
        program = Program(case.code)
        prose = "\n".join([case.content, *program.docstrings])
        # A title such as "RCON" or "Skipped tests" names a topic, and takes no side.
        title = [clause for clause in clauses(case.title) if starts_with_verb(clause.text) or not case.content]
        # Masked first: a secret that is cut in two by a quotation would no longer be recognised.
        return cls(case, title + clauses(redact(prose)), program)

    @property
    def advice(self) -> list[Clause]:
        return [clause for clause in self.clauses if clause.stance == "advises"]


def quote(text: str, limit: int = 100) -> str:
    return f'"{one_line(redact(text[:5000]), limit)}"'
