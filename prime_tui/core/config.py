"""config.toml: its keys and defaults, and reading it."""

import dataclasses
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from prime_tui.core.dialects import ALWAYS_DEFINED, PRESETS, EffortParameter
from prime_tui.core.dialects import Api as Api
from prime_tui.core.hook_events import DEFAULT_SECONDS, EventName
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.support.codec import Rule, ShapeError, from_plain
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import Home, file_in
from prime_tui.support.text import dollars, plural
from prime_tui.support.toml_files import load_toml as load_toml
from prime_tui.support.toml_files import merged, read_over
from prime_tui.support.toml_files import save_toml_values as save_toml_values


def _is_json(value: object) -> bool:
    try:
        return bool(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return False


Approval = Literal["off", "risky", "all"]
Count = Annotated[int, Rule(lambda number: number > 0, "above zero")]
Whole = Annotated[int, Rule(lambda number: number >= 0, "zero or more")]
Words = Annotated[str, Rule(str.strip, "more than spaces")]
Pattern = Annotated[str, Rule(re.compile(r"[^!\s]").match, "a pattern that does not begin with ! or a space")]
Amount = Annotated[float, Rule(lambda number: number > 0, "above zero")]
Seconds = Amount
Dollars = Annotated[float, Rule(lambda number: number >= 0, "zero or more")]
Url = Annotated[str, Rule(re.compile(r"https?://[^\s/]+\S*$").match, "an address that starts with http:// or https://")]

PresetName = Annotated[str, Rule(PRESETS.__contains__, f"one of {', '.join(PRESETS)}")]
Body = Annotated[dict[str, Any], Rule(_is_json, "free of dates, nan and inf, which JSON lacks")]
_REPLY_CAPS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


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
    effort_parameter: EffortParameter | None = None
    max_tokens_parameter: Literal["max_tokens", "max_completion_tokens"] | None = None
    cache_ttl: Literal["auto", "5m", "1h"] | None = None
    extra_body: Body | None = None

    def __post_init__(self) -> None:
        if caps := _REPLY_CAPS.intersection(self.extra_body or ()):
            raise ShapeError(
                f"has {min(caps)} in extra_body, where it would pass budgets. Set max_output_tokens instead."
            )


@dataclass(frozen=True, kw_only=True)
class ProviderConfig(ModelConfig):
    api: Api
    base_url: Url | None = None
    api_key_env: str | None = None
    api_key_command: Words | None = None
    headers: dict[str, str] = field(default_factory=dict)
    dialect: PresetName | None = None
    first_event_timeout: Seconds = 300.0
    idle_timeout: Seconds = 180.0
    models: dict[str, ModelConfig] = field(default_factory=dict)

    def for_model(self, model_id: str) -> ModelConfig:
        own = self.models.get(model_id, ModelConfig())
        names = [each.name for each in dataclasses.fields(ModelConfig)]
        values = {name: getattr(self if getattr(own, name) is None else own, name) for name in names}
        values["extra_body"] = merged(self.extra_body or {}, own.extra_body or {}) or None
        return ModelConfig(**values)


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
    max_tokens: Annotated[int, Rule(lambda tokens: tokens >= 10_000, "10,000 or more")] = 250_000
    before_dearer_price: bool = True


@dataclass(frozen=True)
class CheckpointConfig:
    enabled: bool = True
    keep: Count = 100
    max_mb: Count = 1000
    timeout: Seconds = 10.0


@dataclass(frozen=True)
class RefineConfig:
    review: Literal["risky", "tested", "all", "none"] = "risky"
    model_review: bool = True
    after_failures: Count | None = None
    """Refine unasked after this many failed cells in a row."""
    before_compaction: bool = False
    when_idle: bool | None = None
    """Refine unasked from a tree's moments once it is idle. With None, the chat offers to."""
    daily_tokens: Count = 200_000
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
class HookConfig:
    on: EventName
    command: Words
    match: Pattern | None = None
    timeout: Seconds = DEFAULT_SECONDS
    guard: bool | None = None
    """Whether its failure counts as a refusal. None leaves that to the event."""

    def __post_init__(self) -> None:
        if self.match and self.on != "after_edit":
            raise ShapeError("has a match, which only an after_edit hook takes.")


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
    inbox: dict[str, str] = field(default_factory=dict)
    changes: dict[str, str] = field(default_factory=dict)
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
    aside_thinking: ThinkingLevel | None = None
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
    hooks: tuple[HookConfig, ...] = ()
    """Only checked here. Those that run come from the store, where a change by an agent waits for the user."""
    web: WebConfig = WebConfig()
    limits: Limits = Limits()
    worktree: WorktreeConfig = WorktreeConfig()

    def split_model(self, model: str) -> tuple[str, str]:
        """The provider's name and its own id for a model written as PROVIDER/ID."""
        provider, _, model_id = model.partition("/")
        if not model_id:
            known = [*self.default_models().values(), *self.named_models()]
            raise UsageError(f"The model {model!r} must be written as PROVIDER/ID.{suggest(model, known)}")
        if provider not in self.providers:
            raise UsageError(f"There is no provider {provider!r} for {model}.{suggest(provider, self.providers)}")
        return provider, model_id

    def default_models(self) -> dict[str, str]:
        """By provider, best first. A table of the user's own has none, whatever its name."""
        return {
            name: f"{name}/{preset.default_model}"
            for name, preset in PRESETS.items()
            if preset.default_model and name in self.providers
            if name in ALWAYS_DEFINED or self.providers[name].dialect == name
        }

    def is_untouched_preset(self, provider: str) -> bool:
        return provider in PRESETS and self.providers[provider] == from_plain(ProviderConfig, _preset(provider))

    def named_models(self) -> list[str]:
        described = [f"{name}/{each}" for name, provider in self.providers.items() for each in provider.models]
        chosen = [model for model in (self.model, self.child_model, self.aside_model) if model and "/" in model]
        return list(dict.fromkeys(chosen + described))


def load_config(home: Home, trusted_project: Path | None = None) -> Config:
    """A project can tighten the user's sandbox and approval, and never loosen them."""
    values: dict[str, Any] = {}
    if os.path.lexists(path := home.config_file):  # A broken link must not quietly turn the sandbox off.
        own, values = read_over(Config, path, values, _with_presets)
    else:
        own = from_plain(Config, _with_presets(values))
    if not (trusted_project and os.path.lexists(path := project_config(trusted_project))):
        return own
    both = read_over(Config, path, values, _with_presets)[0]
    approval = max(own.approval, both.approval, key=("off", "risky", "all").index)
    return dataclasses.replace(both, approval=approval, sandbox=own.sandbox.tightened_by(both.sandbox))


def _preset(name: str) -> dict[str, Any]:
    return {"api": PRESETS[name].api, "api_key_env": PRESETS[name].key_variable, "dialect": name}


def _with_presets(values: dict[str, Any]) -> dict[str, Any]:
    """A table that names its `api` is the user's own, and a preset of the same name must not change it."""
    if not isinstance(given := values.get("providers", {}), dict):
        return values
    presets = {name: _preset(name) for name in PRESETS}
    for name, table in given.items():
        if name in presets and isinstance(table, dict) and "api" in table:
            own = {"api_key_env": PRESETS[name].key_variable, "base_url": PRESETS[name].url}
            presets[name] = own if name in ALWAYS_DEFINED else {}
            if name != "openrouter":  # Only its address does not follow from the API.
                presets[name].pop("base_url", None)
    return values | {"providers": merged(presets, given)}


def project_config(project: Path) -> Path:
    """The folder's name is exact, because that is what a sandbox keeps a cell from writing to."""
    return file_in(project / ".prime-tui", "config.toml")
