"""Aider's polyglot benchmark, which is made of Exercism's exercises, as a task file."""

import json
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import write_private
from prime_tui.support.text_files import read_text

CHECKS = {
    "python": """"$EVAL_PYTHON" -m unittest discover -p '*_test.py'""",
    "go": "go test ./...",
    "rust": "cargo test --quiet -- --include-ignored",
    "javascript": "npm install --silent --no-audit --no-fund && npm test",
    "java": "sh gradlew test",
    # Its CMakeLists.txt takes the exercise's name from the folder's.
    "cpp": "ln -sf . {name} && cmake -DEXERCISM_RUN_ALL_TESTS=1 -S {name} -B build && cmake --build build",
}
_SKIP_MARKS = {"javascript": r"\bx(?=(?:test|it|describe)\()", "java": r"@Disabled(?:\(.*\))?"}
_TEST_PATH = re.compile(r"^tests/|^src/test/|_test\.go$")
_PROMPT = """{instructions}

Write your solution in {files}. Keep the names that are there, since tests that you cannot see will call them. \
Use only the standard library and the packages that the project already names."""


def convert(checkout: Path, out: Path, languages: Sequence[str], limit: int | None) -> int:
    """Returns the number of tasks."""
    for language in languages:
        if language not in CHECKS:
            raise UsageError(f"The benchmark has no language {language!r}.{suggest(language, CHECKS)}")
    configs = [(e, path) for e in languages for path in sorted(checkout.glob(f"{e}/exercises/*/*/.meta/config.json"))]
    if not configs:
        raise UsageError(f"{checkout} has no {languages[0]}/exercises. Give a clone of Aider-AI/polyglot-benchmark.")
    lines = [json.dumps(_task(language, path, out)) + "\n" for language, path in configs[:limit]]
    write_private(out / "tasks.jsonl", "".join(lines))
    return len(lines)


def _task(language: str, config: Path, out: Path) -> dict[str, str]:
    exercise = config.parents[1]
    name = f"{language}/{exercise.name}"
    try:
        files = json.loads(read_text(config))["files"]
        solution, tests = [str(each) for each in files["solution"]], {str(each) for each in files["test"]}
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{config} must be JSON that lists files.solution and files.test.") from None
    for path in (each for each in exercise.rglob("*") if each.is_file() and not each.is_symlink()):
        place = path.relative_to(exercise)
        if place.parts[0] in (".meta", ".docs", ".approaches", ".articles"):  # Three of these hold solutions.
            continue
        # Some exercises list only their main test file.
        is_test = place.as_posix() in tests or bool(_TEST_PATH.search(place.as_posix()))
        (copy := out / ("tests" if is_test else "start") / name / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        if is_test and language in _SKIP_MARKS:  # Exercism leaves all but the first test switched off.
            copy.write_text(re.sub(_SKIP_MARKS[language], "", read_text(path)), encoding="utf-8")
    pages = (exercise / ".docs" / f"{page}.md" for page in ("introduction", "instructions", "instructions.append"))
    instructions = "\n\n".join(read_text(each).strip() for each in pages if each.exists())
    return {
        "id": name,
        "prompt": _PROMPT.format(instructions=instructions, files=" and ".join(solution)),
        "folder": f"start/{name}",
        "tests": f"tests/{name}",
        "check": CHECKS[language].format(name=shlex.quote(exercise.name)),
    }
