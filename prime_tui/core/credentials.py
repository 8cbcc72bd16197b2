"""Provider and search keys: where they come from, and keeping them out of everything else.

Saved keys live in an owner-only file rather than the system keyring, which is locked or absent where
unattended work runs: over SSH, in containers and under service managers.
"""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import Iterable
from dataclasses import dataclass, field

from prime_tui.core.config import VARIABLE, Config
from prime_tui.core.dialects import ALWAYS_DEFINED
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.support.text import one_line
from prime_tui.support.toml_files import load_toml, save_toml_values

# The SDKs and --gateway read these, whether or not the config names them.
_OTHER_KEY_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "JUPYTER_TOKEN")
# Local servers take placeholders such as "none". Redacting those would mangle ordinary output.
_SHORTEST_SECRET = 8
_SECRET_HEADER = re.compile(r"auth|key|token|secret", re.IGNORECASE)
_COMMAND_SECONDS = 60
COMMAND = "api_key_command"
_printed: dict[str, str] = {}
"""The key that each command last printed. It is never written anywhere."""
REDACTED = "[redacted key]"


@dataclass(frozen=True)
class Key:
    value: str = field(repr=False)
    source: str


@dataclass(frozen=True)
class _KeysFile:
    keys: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Secrets:
    variables: frozenset[str] = frozenset()
    values: tuple[str, ...] = field(default=(), repr=False)

    def redact(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, REDACTED)
        return text

    def exposed_by(self, name: str, value: str) -> bool:
        """Whether an environment variable holds a key, whatever it is called."""
        return name in self.variables or any(secret in value for secret in self.values)


class Credentials:
    def __init__(self, home: Home, config: Config, models: Iterable[str] = ()) -> None:
        """`models` are those of a tree's agents."""
        self._home = home
        self._config = config
        saved = load_toml(_KeysFile, path).keys if os.path.lexists(path := home.keys_file) else {}
        self._saved = {provider: key.strip() for provider, key in saved.items()}
        others = (config.backup_model, config.web.search_model, self.default_model())
        self._named = {model.partition("/")[0] for model in (*models, *config.named_models(), *others) if model}

    def is_in_use(self, provider: str) -> bool:
        """Until then its variable is left to the user's own code, which may have used it first."""
        is_chosen = provider in ALWAYS_DEFINED or provider in self._named or provider in self._saved
        return is_chosen or not self._config.is_untouched_preset(provider)

    def key(self, provider: str) -> Key | None:
        """A saved key wins, so that /login can replace a refused one without a restart."""
        if saved := self._saved.get(provider):
            return Key(saved, str(self._home.keys_file))
        config = self._config.providers[provider]
        variable = None if config.api_key_command else config.api_key_env
        if variable and (value := os.environ.get(variable, "").strip()):
            return Key(value, variable)
        return None

    def brave_key(self) -> Key | None:
        variable = self._config.web.brave_key_env
        if variable and (value := os.environ.get(variable, "").strip()):
            return Key(value, variable)
        return None

    def default_model(self) -> str | None:
        config = self._config
        models = config.default_models().items()
        usable = (model for name, model in models if self.key(name) or config.providers[name].api_key_command)
        return config.model or next(usable, None)

    def secrets(self) -> Secrets:
        in_use = [provider for name, provider in self._config.providers.items() if self.is_in_use(name)]
        variables = {provider.api_key_env for provider in in_use if provider.api_key_env}
        headers = (value for each in in_use for name, value in each.headers.items() if _SECRET_HEADER.search(name))
        variables.update(found[1] for value in headers for found in VARIABLE.finditer(value))
        variables.update(
            _OTHER_KEY_VARIABLES, filter(None, (each.token_env for each in self._config.gateways.values()))
        )
        if self._config.web.brave_key_env:
            variables.add(self._config.web.brave_key_env)
        values = {os.environ.get(name, "").strip() for name in variables} | {*self._saved.values(), *_printed.values()}
        longest_first = sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
        return Secrets(frozenset(variables), tuple(longest_first))


def save_key(home: Home, provider: str, key: str) -> None:
    save_toml_values(home.keys_file, {("keys", provider): key})


async def printed_key(provider: str, command: str) -> Key:
    if command not in _printed:
        _printed[command] = await _first_line_of(command, f"The {COMMAND} of {provider}")
    return Key(_printed[command], COMMAND)


def forget_printed_key(command: str) -> None:
    _printed.pop(command, None)


async def _first_line_of(command: str, name: str) -> str:
    """It has no terminal, since a prompt for a password would be drawn over the screen."""
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_shell(
        command, stdin=nothing, stdout=pipe, stderr=pipe, start_new_session=True
    )
    try:
        output, complaint = await asyncio.wait_for(process.communicate(), _COMMAND_SECONDS)
    except TimeoutError:
        raise UsageError(f"{name} did not end in {_COMMAND_SECONDS} s.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    lines = output.decode(errors="replace").strip().splitlines()
    if process.returncode or not lines:
        problem = f"failed with exit code {process.returncode}" if process.returncode else "printed no key"
        raise UsageError(f"{name} {problem}. {one_line(complaint.decode(errors='replace'), 300)}".strip())
    return lines[0].strip()
