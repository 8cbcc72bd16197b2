"""Provider and search keys: where they come from, and keeping them out of everything else.

Saved keys live in an owner-only file rather than the system keyring, which is locked or absent where
unattended work runs: over SSH, in containers and under service managers.
"""

import os
from dataclasses import dataclass, field

from prime_tui.config import DEFAULT_MODELS, Config, load_toml, save_toml_values
from prime_tui.paths import Home

# The SDKs and --gateway read these, whether or not the config names them.
_OTHER_KEY_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "JUPYTER_TOKEN")
# Local servers take placeholders such as "none". Redacting those would mangle ordinary output.
_SHORTEST_SECRET = 8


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
            text = text.replace(value, "[redacted key]")
        return text

    def exposed_by(self, name: str, value: str) -> bool:
        """Whether an environment variable holds a key, whatever it is called."""
        return name in self.variables or any(secret in value for secret in self.values)


class Credentials:
    def __init__(self, home: Home, config: Config) -> None:
        self._home = home
        self._config = config
        saved = load_toml(_KeysFile, path).keys if os.path.lexists(path := home.keys_file) else {}
        self._saved = {provider: key.strip() for provider, key in saved.items()}

    def key(self, provider: str) -> Key | None:
        """A saved key wins, so that /login can replace a refused one without a restart."""
        if saved := self._saved.get(provider):
            return Key(saved, str(self._home.keys_file))
        variable = self._config.providers[provider].api_key_env
        if variable and (value := os.environ.get(variable, "").strip()):
            return Key(value, variable)
        return None

    def brave_key(self) -> Key | None:
        variable = self._config.web.brave_key_env
        if variable and (value := os.environ.get(variable, "").strip()):
            return Key(value, variable)
        return None

    def default_model(self) -> str | None:
        usable = (f"{provider}/{model}" for provider, model in DEFAULT_MODELS.items() if self.key(provider))
        return self._config.model or next(usable, None)

    def secrets(self) -> Secrets:
        variables = {provider.api_key_env for provider in self._config.providers.values() if provider.api_key_env}
        variables.update(
            _OTHER_KEY_VARIABLES, filter(None, (each.token_env for each in self._config.gateways.values()))
        )
        if self._config.web.brave_key_env:
            variables.add(self._config.web.brave_key_env)
        values = {os.environ.get(name, "").strip() for name in variables} | set(self._saved.values())
        longest_first = sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
        return Secrets(frozenset(variables), tuple(longest_first))


def save_key(home: Home, provider: str, key: str) -> None:
    save_toml_values(home.keys_file, {("keys", provider): key})
