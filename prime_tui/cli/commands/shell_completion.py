"""Shell completion. The scripts ask the command itself, so they never go out of date."""

import argparse
import contextlib

from prime_tui.cli.arguments.parser import MODES, grammar_of
from prime_tui.cli.arguments.subcommands import SUBCOMMANDS, VERBS
from prime_tui.core.thinking import THINKING_LEVELS
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home

_SCRIPTS = {
    "bash": """\
_prime_tui() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$(printf %q "$word")"); done \\
    < <(prime-tui completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _prime_tui prime-tui""",
    "zsh": """\
_prime_tui() {
  local -a found=(${(f)"$(prime-tui completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _prime_tui prime-tui""",
    "fish": """\
function __prime_tui
  set -l last (commandline -ct)
  prime-tui completion fish -- (commandline -opc)[2..] "$last" 2>/dev/null
end
complete -c prime-tui -a '(__prime_tui)'""",
}
_VALUES = {"mode": MODES, "thinking": THINKING_LEVELS}


async def complete(home: Home, arguments: argparse.Namespace) -> int:
    if not arguments.literal:
        print(_SCRIPTS[arguments.shell])
        return 0
    *before, typed = arguments.literal
    for word in await _candidates(home, before, typed):
        if word.startswith(typed):
            print(word)
    return 0


async def _candidates(home: Home, before: list[str], typed: str) -> list[str]:
    if len(before) == 1 and before[0] in VERBS:
        return list(VERBS[before[0]])
    actions, rest = grammar_of(before)
    flags = {flag: action for action in actions for flag in action.option_strings}
    if typed.startswith("-"):
        return [flag for flag in flags if flag.startswith("--")]
    if not before:
        return list(SUBCOMMANDS)
    positionals, wanted = [action for action in actions if not action.option_strings], None
    for word in rest:
        if wanted is None and word not in flags:
            positionals = positionals[1:]
        wanted = flags[word] if word in flags and flags[word].nargs != 0 else None
    if (wanted := wanted or next(iter(positionals), None)) is None:
        return []
    if wanted.metavar == "SESSION":
        return await _session_names(home)
    return list(wanted.choices or _VALUES.get(wanted.dest, ()))


async def _session_names(home: Home) -> list[str]:
    from prime_tui.api import Client

    with contextlib.suppress(PrimeError):
        async with Client.open(home, runs_agents=False) as client:
            return [each.name for each in await client.sessions(".")]
    return []
