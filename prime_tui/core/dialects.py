"""How each provider differs, as data. A server that is not listed here teaches the same rules through its errors."""

from dataclasses import dataclass, field
from typing import Literal

Api = Literal["anthropic", "openai-responses", "openai-chat", "demo"]
EffortParameter = Literal["reasoning_effort", "reasoning", "none"]
Demand = Literal[
    "reply_cap",  # Without one, the model's longest reply is charged against the balance.
    "reasoning_content",  # On every assistant message, if only empty.
    "call_signature",  # On every step's first call.
    "short_call_ids",  # Nine letters or digits.
    "reply_after_results",  # A user's message may not follow a tool's.
    "block_markers",  # A cache marker goes on a block, and not on the request.
    "thinking_budget",  # It has no adaptive thinking.
]
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Rules:
    """What a server takes. None is unknown."""

    efforts: tuple[str, ...] | None = None
    max_output_tokens: int | None = None
    tokens_per_minute: int | None = None
    refused_fields: tuple[str, ...] = ()
    demands: tuple[Demand, ...] = ()

    def __or__(self, newer: "Rules") -> "Rules":
        return Rules(
            self.efforts if newer.efforts is None else newer.efforts,
            newer.max_output_tokens or self.max_output_tokens,
            newer.tokens_per_minute or self.tokens_per_minute,
            tuple(dict.fromkeys(self.refused_fields + newer.refused_fields)),
            tuple(dict.fromkeys(self.demands + newer.demands)),
        )


@dataclass(frozen=True)
class Dialect:
    title: str
    url: str = ""
    """Empty where it is the user's own, or follows from a cloud region."""
    key_variable: str | None = None
    default_model: str | None = None
    prices: str | None = None
    """Its id in the price table."""
    api: Api = "openai-chat"
    client: Literal["plain", "azure", "bedrock", "vertex"] = "plain"
    url_variable: str | None = None
    max_tokens_parameter: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    effort_parameter: EffortParameter = "reasoning_effort"
    no_thinking: dict[str, object] = field(default_factory=dict)
    """What turns thinking off, where an effort of "none" does not."""
    headers: dict[str, str] = field(default_factory=dict)
    overflows_silently: bool = False
    """It refuses a prompt that is too long with an empty answer."""
    rules: Rules = Rules()

    @property
    def is_local(self) -> bool:
        return self.url.startswith("http://")

    @property
    def has_cloud_login(self) -> bool:
        """Whether its SDK finds credentials by itself, and lists no models."""
        return self.client in ("bedrock", "vertex")


_DISABLED: dict[str, object] = {"thinking": {"type": "disabled"}}
_NO_TEMPLATE_THINKING: dict[str, object] = {"chat_template_kwargs": {"enable_thinking": False}}
_CLOUD_CLAUDE = Rules(demands=("block_markers",), refused_fields=("eager_input_streaming",))

# The first whose key is set gives the default model.
PRESETS = {
    "anthropic": Dialect(
        "Anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        "claude-opus-5-6",
        "anthropic",
        api="anthropic",
        url_variable="ANTHROPIC_BASE_URL",
    ),
    "openai": Dialect(
        "OpenAI",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "gpt-6.2-sol",
        "openai",
        api="openai-responses",
        url_variable="OPENAI_BASE_URL",
        max_tokens_parameter="max_completion_tokens",
    ),
    "openrouter": Dialect(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "anthropic/claude-sonnet-5.5",
        "openrouter",
        effort_parameter="reasoning",
        rules=Rules(demands=("reply_cap",)),
    ),
    "gemini": Dialect(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "gemini-3.5-flash",
        "google",
        rules=Rules(efforts=("minimal", "low", "medium", "high"), demands=("call_signature",)),
    ),
    "deepseek": Dialect(
        "DeepSeek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "deepseek-v4-pro",
        "deepseek",
        no_thinking=_DISABLED,
        rules=Rules(efforts=("high", "max"), demands=("reasoning_content",)),
    ),
    "mistral": Dialect(
        "Mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "mistral-medium-latest",
        "mistral",
        rules=Rules(
            efforts=("none", "high"),
            refused_fields=("stream_options", "reasoning_content"),
            demands=("short_call_ids", "reply_after_results"),
        ),
    ),
    "xai": Dialect(
        "xAI",
        "https://api.x.ai/v1",
        "XAI_API_KEY",
        "grok-4.3",
        "x-ai",
        max_tokens_parameter="max_completion_tokens",
        rules=Rules(efforts=("none", "low", "medium", "high")),
    ),
    "groq": Dialect(
        "Groq",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        "openai/gpt-oss-120b",
        "groq",
        max_tokens_parameter="max_completion_tokens",
        rules=Rules(refused_fields=("reasoning_content",)),
    ),
    "together": Dialect(
        "Together",
        "https://api.together.ai/v1",
        "TOGETHER_API_KEY",
        "zai-org/GLM-5.2",
        "together",
        no_thinking={"reasoning": {"enabled": False}},
    ),
    "fireworks": Dialect(
        "Fireworks",
        "https://api.fireworks.ai/inference/v1",
        "FIREWORKS_API_KEY",
        "accounts/fireworks/models/glm-5p2",
        "fireworks",
    ),
    "cerebras": Dialect(
        "Cerebras",
        "https://api.cerebras.ai/v1",
        "CEREBRAS_API_KEY",
        "gpt-oss-120b",
        "cerebras",
        max_tokens_parameter="max_completion_tokens",
        overflows_silently=True,
        rules=Rules(efforts=("low", "medium", "high"), refused_fields=("reasoning_content",)),
    ),
    "zai": Dialect(
        "Z.ai",
        "https://api.z.ai/api/paas/v4",
        "ZAI_API_KEY",
        "glm-5.2",
        "zai",
        no_thinking=_DISABLED,
        rules=Rules(efforts=("high", "max")),
    ),
    "moonshot": Dialect(
        "Moonshot",
        "https://api.moonshot.ai/v1",
        "MOONSHOT_API_KEY",
        "kimi-k2.7-code",
        "moonshotai",
        effort_parameter="none",
        no_thinking=_DISABLED,
        rules=Rules(demands=("reasoning_content",)),
    ),
    "prime": Dialect(
        "Prime Inference",
        "https://api.pinference.ai/api/v1",
        "PRIME_API_KEY",
        "z-ai/glm-5.2",
        headers={"X-Prime-Team-ID": "${PRIME_TEAM_ID:-}"},
    ),
    "azure": Dialect(
        "Azure OpenAI",
        key_variable="AZURE_OPENAI_API_KEY",
        prices="azure",
        api="openai-responses",
        client="azure",
        url_variable="AZURE_OPENAI_ENDPOINT",
    ),
    "bedrock": Dialect(
        "Claude on Amazon Bedrock",
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        default_model="us.anthropic.claude-opus-4-6-v1",
        prices="aws",
        api="anthropic",
        client="bedrock",
        rules=_CLOUD_CLAUDE,
    ),
    "vertex": Dialect(
        "Claude on Google Vertex", prices="google", api="anthropic", client="vertex", rules=_CLOUD_CLAUDE
    ),
    "ollama": Dialect(
        "Ollama", "http://localhost:11434/v1", rules=Rules(efforts=("none", "low", "medium", "high", "max"))
    ),
    "lmstudio": Dialect("LM Studio", "http://127.0.0.1:1234/v1", "LMSTUDIO_API_KEY", effort_parameter="none"),
    "llamacpp": Dialect("llama.cpp", "http://localhost:8080/v1", no_thinking=_NO_TEMPLATE_THINKING),
    "vllm": Dialect("vLLM", "http://localhost:8000/v1", "VLLM_API_KEY"),
}
ALWAYS_DEFINED = ("anthropic", "openai", "openrouter")
"""A table of such a name always extends its preset, and their keys are always withheld from kernels."""
OTHER = Dialect("Another server")
