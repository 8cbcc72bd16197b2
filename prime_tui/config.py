"""config.toml: its keys and defaults, and reading and changing it."""

import dataclasses
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from prime_tui.codec import Rule, ShapeError, from_plain
from prime_tui.errors import UsageError, suggest
from prime_tui.paths import Home, file_in, write_private
from prime_tui.reading import mistake, read_text
from prime_tui.syntax import BadSyntax, line_at, parse_toml
from prime_tui.text import dollars, plural
from prime_tui.thinking import ThinkingLevel

T = TypeVar("T")
Api = Literal["anthropic", "openai-responses", "openai-chat", "demo"]
Approval = Literal["off", "risky", "all"]
Count = Annotated[int, Rule(lambda number: number > 0, "above zero")]
Whole = Annotated[int, Rule(lambda number: number >= 0, "zero or more")]
Words = Annotated[str, Rule(str.strip, "more than spaces")]
Pattern = Annotated[str, Rule(re.compile(r"[^!\s]").match, "a pattern that does not begin with ! or a space")]
Amount = Annotated[float, Rule(lambda number: number > 0, "above zero")]
Seconds = Amount
Dollars = Annotated[float, Rule(lambda number: number >= 0, "zero or more")]
Url = Annotated[str, Rule(re.compile(r"https?://[^\s/]+\S*$").match, "an address that starts with http:// or https://")]

BUILT_IN_PROVIDERS = {
    "anthropic": {"api": "anthropic", "api_key_env": "ANTHROPIC_API_KEY"},
    "openai": {"api": "openai-responses", "api_key_env": "OPENAI_API_KEY"},
    "openrouter": {
        "api": "openai-chat",
        "api_key_env": "OPENROUTER_API_KEY",
        "base_url": "https://openrouter.ai/api/v1",
    },
}
DEFAULT_MODELS = {"anthropic": "claude-opus-5-6", "openai": "gpt-6.2-sol"}


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens. Cached tokens cost as much as other input unless priced here."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    web_search: Dollars | None = None
    """For a thousand searches."""


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """Set on a provider for all its models, or on one model. None leaves the choice to the adapter."""

    context_window: Count | None = None
    max_output_tokens: Count | None = None
    price: Price | None = None
    images: bool | None = None
    replay_thinking: bool | None = None
    cache_markers: bool | None = None
    web_search: bool | None = None
    system_role: Literal["system", "developer", "user"] | None = None
    effort_parameter: Literal["reasoning_effort", "reasoning", "none"] | None = None
    max_tokens_parameter: Literal["max_tokens", "max_completion_tokens"] | None = None


@dataclass(frozen=True, kw_only=True)
class ProviderConfig(ModelConfig):
    api: Api
    base_url: Url | None = None
    api_key_env: str | None = None
    first_event_timeout: Seconds = 300.0
    idle_timeout: Seconds = 180.0
    models: dict[str, ModelConfig] = field(default_factory=dict)

    def for_model(self, model_id: str) -> ModelConfig:
        own = self.models.get(model_id, ModelConfig())
        names = [each.name for each in dataclasses.fields(ModelConfig)]
        return ModelConfig(**{name: getattr(self if getattr(own, name) is None else own, name) for name in names})


@dataclass(frozen=True)
class KernelConfig:
    python: str | None = None
    pass_env: tuple[str, ...] = ()
    cell_timeout: Seconds = 600.0
    interrupt_grace: Seconds = 2.0
    output_limit: Count = 30_000
    fork: bool = True
    unload_after: Seconds = 1800.0
    max_live: Count = 64
    max_memory_mb: Count = 4096
    snapshot_limit_mb: Count = 1000
    collect_above_mb: Count = 2000
    snapshot_timeout: Seconds = 60.0


@dataclass(frozen=True)
class RetryConfig:
    first_delay: Seconds = 1.0
    patience: Seconds = 900.0
    quota_delay: Seconds = 900.0


@dataclass(frozen=True)
class Limits:
    """For a whole tree of agents. None is no limit."""

    max_depth: Whole = 2
    max_agents: Count = 1000
    max_requests: Count = 8
    """In flight at once."""
    budget_tokens: Count | None = None
    budget_usd: Amount | None = None

    def __str__(self) -> str:
        budgets = [
            f"{self.budget_tokens:,} tokens" if self.budget_tokens else "",
            dollars(self.budget_usd) if self.budget_usd else "",
        ]
        agents, requests = plural(self.max_agents, "agent"), plural(self.max_requests, "request")
        shape = f"depth {self.max_depth}, {agents}, {requests} at once"
        return f"{shape}, {' and '.join(filter(None, budgets)) or 'no budget'}"


@dataclass(frozen=True)
class WorktreeConfig:
    setup: str | None = None
    setup_timeout: Seconds = 900.0


@dataclass(frozen=True)
class CompactionConfig:
    threshold: Annotated[float, Rule(lambda share: 0.6 <= share <= 0.95, "between 0.6 and 0.95")] = 0.8


@dataclass(frozen=True)
class CheckpointConfig:
    enabled: bool = True
    keep: Count = 100
    max_mb: Count = 1000
    timeout: Seconds = 10.0


@dataclass(frozen=True)
class RefineConfig:
    review: Literal["risky", "all", "none"] = "risky"
    model_review: bool = True
    after_failures: Count | None = None
    """Refine unasked after this many failed cells in a row."""
    before_compaction: bool = False
    context_tokens: Count = 2000
    require_trial: bool = False


@dataclass(frozen=True)
class AutonomyConfig:
    """Its names are those of the --autonomous-* flags."""

    gates: tuple[Words, ...] = ()
    protect: tuple[Pattern, ...] = ()
    gate_retries: Whole = 3
    gate_timeout_ms: Count = 600_000
    max_continuations: Whole = 50
    max_turns: Count = 1000
    max_tokens: Count = 20_000_000
    timeout_ms: Count = 8 * 3_600_000


@dataclass(frozen=True)
class SandboxConfig:
    enabled: bool = False
    network: bool = False
    memory_mb: Count | None = None
    """For each process."""
    processes: Count | None = None
    hide: tuple[Words, ...] = ()
    """Besides the usual places for credentials."""

    def tightened_by(self, other: "SandboxConfig") -> "SandboxConfig":
        return SandboxConfig(
            enabled=self.enabled or other.enabled,
            network=self.network and other.network,
            memory_mb=min(filter(None, (self.memory_mb, other.memory_mb)), default=None),
            processes=min(filter(None, (self.processes, other.processes)), default=None),
            hide=tuple(dict.fromkeys((*self.hide, *other.hide))),
        )


@dataclass(frozen=True)
class GatewayConfig:
    """A Jupyter Server or Enterprise Gateway."""

    url: Url
    token_env: str | None = None
    kernel_name: str | None = None
    cwd: str | None = None
    ca_file: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    start_timeout: Seconds = 180.0
    reconnect_timeout: Seconds = 300.0


@dataclass(frozen=True)
class McpConfig:
    """An MCP server: a command to run, or an address. Its strings may hold ${VAR} and ${VAR:-default}."""

    command: Words | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: Words | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: Seconds = 120.0
    start_timeout: Seconds = 60.0
    in_sandbox: bool = False

    def __post_init__(self) -> None:
        if (self.command is None) == (self.url is None):
            raise ShapeError("needs a command or a url, and not both.")


@dataclass(frozen=True)
class WebConfig:
    timeout: Seconds = 60.0
    max_mb: Amount = 5.0
    """Of one download, after decompression."""
    searxng_url: Url | None = None
    brave_key_env: Words | None = None
    brave_url: Url = "https://api.search.brave.com/res/v1/web/search"
    search_model: str | None = None

    def __post_init__(self) -> None:
        if self.searxng_url and self.brave_key_env:
            raise ShapeError("takes searxng_url or brave_key_env, and not both.")


@dataclass(frozen=True)
class KeysConfig:
    """For each screen: a default key, and the user's."""

    chat: dict[str, str] = field(default_factory=dict)
    agents: dict[str, str] = field(default_factory=dict)
    refinements: dict[str, str] = field(default_factory=dict)
    tree: dict[str, str] = field(default_factory=dict)
    jobs: dict[str, str] = field(default_factory=dict)
    schedules: dict[str, str] = field(default_factory=dict)
    dialogs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    model: str | None = None
    child_model: str | None = None
    aside_model: str | None = None
    backup_model: str | None = None
    daily_budget_usd: Amount | None = None
    daily_budget_tokens: Count | None = None
    goal_token_budget: Count = 20_000_000
    approval: Approval = "off"
    notify_command: str | None = None
    thinking: ThinkingLevel = "default"
    theme: str = "prime-dark"
    mouse: bool = True
    keys: KeysConfig = KeysConfig()
    providers: dict[str, ProviderConfig] = field(default_factory=dict)
    kernel: KernelConfig = KernelConfig()
    retry: RetryConfig = RetryConfig()
    compaction: CompactionConfig = CompactionConfig()
    checkpoints: CheckpointConfig = CheckpointConfig()
    autonomous: AutonomyConfig = AutonomyConfig()
    refine: RefineConfig = RefineConfig()
    sandbox: SandboxConfig = SandboxConfig()
    gateways: dict[str, GatewayConfig] = field(default_factory=dict)
    mcp: dict[str, McpConfig] = field(default_factory=dict)
    web: WebConfig = WebConfig()
    limits: Limits = Limits()
    worktree: WorktreeConfig = WorktreeConfig()

    def split_model(self, model: str) -> tuple[str, str]:
        """The provider's name and its own id for a model written as PROVIDER/ID."""
        provider, _, model_id = model.partition("/")
        if not model_id:
            known = [f"{name}/{each}" for name, each in DEFAULT_MODELS.items()] + self.named_models()
            raise UsageError(f"The model {model!r} must be written as PROVIDER/ID.{suggest(model, known)}")
        if provider not in self.providers:
            raise UsageError(f"There is no provider {provider!r} for {model}.{suggest(provider, self.providers)}")
        return provider, model_id

    def named_models(self) -> list[str]:
        described = [f"{name}/{each}" for name, provider in self.providers.items() for each in provider.models]
        chosen = [model for model in (self.model, self.child_model, self.aside_model) if model and "/" in model]
        return list(dict.fromkeys(chosen + described))


def load_config(home: Home, trusted_project: Path | None = None) -> Config:
    """A project can tighten the user's sandbox and approval, and never loosen them."""
    values: dict[str, Any] = {"providers": BUILT_IN_PROVIDERS}
    own: Config = from_plain(Config, values)
    if os.path.lexists(path := home.config_file):  # A broken link must not quietly turn the sandbox off.
        own, values = _read_over(Config, path, values)
    if not (trusted_project and os.path.lexists(path := project_config(trusted_project))):
        return own
    merged = _read_over(Config, path, values)[0]
    approval = max(own.approval, merged.approval, key=("off", "risky", "all").index)
    return dataclasses.replace(merged, approval=approval, sandbox=own.sandbox.tightened_by(merged.sandbox))


def project_config(project: Path) -> Path:
    """The folder's name is exact, because that is what a sandbox keeps a cell from writing to."""
    return file_in(project / ".prime-tui", "config.toml")


def load_toml(kind: type[T], path: Path) -> T:
    """Read a TOML file into a dataclass. An error names the file, the line and the cause."""
    return _read_over(kind, path, {})[0]


def save_toml_values(path: Path, values: Mapping[tuple[str, ...], object]) -> None:
    """Set some keys of a TOML file, keeping the user's comments and layout."""
    import tomlkit

    text = read_text(path) if path.exists() else ""
    try:
        parse_toml(text)
        document = tomlkit.parse(text)
    except (BadSyntax, tomlkit.exceptions.ParseError) as error:
        raise mistake(path, error.line, error) from None
    for (*parents, key), value in values.items():
        table: Any = document
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise mistake(path, _line_of(parents, text), f"{parent} must be a table.")
        table[key] = value
    try:
        write_private(path, tomlkit.dumps(document))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _read_over(kind: type[T], path: Path, base: dict[str, Any]) -> tuple[T, dict[str, Any]]:
    text = read_text(path)
    try:
        values = _merge(base, parse_toml(text))
        return from_plain(kind, values), values
    except BadSyntax as error:
        raise mistake(path, error.line, error) from None
    except ShapeError as error:
        raise mistake(path, _line_of(error.path, text), error) from None


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _line_of(path: list[str], text: str) -> int | None:
    """Where a key is written: tomllib keeps no positions, so find each part of its path in turn."""
    position = None
    for key in (each for each in path if not each.isdigit()):  # A place in a list is not written anywhere.
        pattern = re.compile(rf"""^[^#\n]*?(?<![\w-])["']?{re.escape(key)}["']?\s*[=.\]]""", re.MULTILINE)
        if found := pattern.search(text, position or 0):
            position = found.start()
    return None if position is None else line_at(text, position)
