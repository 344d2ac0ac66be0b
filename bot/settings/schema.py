"""Every setting, with its name, its reader and its default."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from bot.settings import values
from bot.settings.models import REPLY_TOKENS, ModelSpec, Thinking, TranscriptionSpec
from bot.settings.oauth import OAuthClient
from bot.settings.search import Engine, SearchService
from bot.text.i18n import ENGLISH
from channels.description import ChatService
from channels.registry import SERVICES


def setting(name: str, read: Callable[[str], object], default: object) -> Any:
    shown = read is not values.secret
    return field(default=default, repr=shown, metadata={"name": name, "read": read})


@dataclass(frozen=True)
class Models:
    main: ModelSpec | None = None
    triage: ModelSpec | None = None
    escalation: ModelSpec | None = None
    compaction: ModelSpec | None = None
    fallback: ModelSpec | None = None

    @property
    def reader(self) -> ModelSpec | None:
        """The one that is asked what a task's line means."""
        return self.escalation or self.triage


@dataclass(frozen=True)
class Settings:
    home: Path
    models: Models = field(default_factory=Models)
    transcription: TranscriptionSpec | None = None
    database_url: str | None = setting("TIDINGS_DATABASE_URL", values.database_url, None)
    second_opinion: bool = setting("TIDINGS_SECOND_OPINION", values.switch, False)
    fallback_for_mail: bool = setting("TIDINGS_FALLBACK_FOR_MAIL", values.switch, False)
    model_timeout: float | None = setting("TIDINGS_MODEL_TIMEOUT", values.positive, None)
    context_tokens: int = setting("TIDINGS_CONTEXT_TOKENS", values.tokens, 32_000)
    reply_tokens: int = setting("TIDINGS_REPLY_TOKENS", values.count, REPLY_TOKENS)
    thinking: Thinking | None = setting("TIDINGS_THINKING", values.thinking, None)
    embeddings: str = setting("TIDINGS_EMBEDDINGS", str, "auto")
    reranker: str = setting("TIDINGS_RERANKER", str, "auto")

    turn_budget: float = setting("TIDINGS_TURN_BUDGET_USD", values.positive, 1)
    day_budget: float = setting("TIDINGS_DAY_BUDGET_USD", values.positive, 5)
    month_budget: float = setting("TIDINGS_MONTH_BUDGET_USD", values.positive, 50)
    total_budget: float | None = setting("TIDINGS_TOTAL_BUDGET_USD", values.positive, None)
    day_sends: int = setting("TIDINGS_DAY_SENDS", values.count, 50)
    max_rounds: int = setting("TIDINGS_MAX_ROUNDS", values.count, 20)

    shell: bool = setting("TIDINGS_SHELL", values.switch, False)
    shell_env: frozenset[str] = setting("TIDINGS_SHELL_ENV", values.variables, frozenset())
    search: Engine | None = setting("TIDINGS_SEARCH", values.search_engine, None)
    search_url: str | None = setting("TIDINGS_SEARCH_URL", values.url, None)
    search_key: str | None = setting("TIDINGS_SEARCH_KEY", values.secret, None)
    search_price: float | None = setting("TIDINGS_SEARCH_PRICE", values.fee, None)
    fetch_allow: frozenset[str] = setting("TIDINGS_FETCH_ALLOW", values.hosts, frozenset())

    heartbeat_every: timedelta | None = setting(
        "TIDINGS_HEARTBEAT_EVERY", values.interval, timedelta(minutes=15)
    )
    report_tokens: int = setting("TIDINGS_REPORT_TOKENS", values.tokens, 40_000)

    language: str = setting("TIDINGS_LANGUAGE", values.language, ENGLISH)
    allow: frozenset[str] = setting("TIDINGS_ALLOW", values.accounts, frozenset())
    user_rate: float = setting("TIDINGS_USER_RATE", values.zero_or_more, 30)
    send_rate: float | None = setting("TIDINGS_SEND_RATE", values.zero_or_more, None)
    http: tuple[str, int] | None = setting("TIDINGS_HTTP", values.address, ("127.0.0.1", 8787))
    public_url: str | None = setting("TIDINGS_PUBLIC_URL", values.origin, None)
    log_level: str = setting("TIDINGS_LOG_LEVEL", values.log_level, "INFO")
    log_json: bool = setting("TIDINGS_LOG_JSON", values.switch, False)

    google_client_id: str | None = setting("GOOGLE_CLIENT_ID", values.secret, None)
    google_client_secret: str | None = setting("GOOGLE_CLIENT_SECRET", values.secret, None)
    google_login_url: str | None = setting("GOOGLE_LOGIN_URL", values.origin, None)
    google_api_url: str | None = setting("GOOGLE_API_URL", values.origin, None)
    microsoft_client_id: str | None = setting("MICROSOFT_CLIENT_ID", values.secret, None)
    microsoft_tenant: str = setting("MICROSOFT_TENANT", values.tenant, "common")
    microsoft_login_url: str | None = setting("MICROSOFT_LOGIN_URL", values.origin, None)
    microsoft_graph_url: str | None = setting("MICROSOFT_GRAPH_URL", values.origin, None)

    channel_values: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The settings that the chat services declare for themselves, by name."""

    shell_variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those of `shell_env` that are set, with their values."""

    def tuned(self, spec: ModelSpec) -> ModelSpec:
        """With the settings that all models share."""
        return replace(spec, reply_tokens=self.reply_tokens, thinking=self.thinking)

    def timeout_for(self, spec: ModelSpec) -> float:
        """Ollama answers one request at a time, and two cores take minutes over a first prompt."""
        return self.model_timeout or (600 if spec.provider == "ollama" else 120)

    @property
    def search_service(self) -> SearchService | None:
        given = self.search_url, self.search_key, self.search_price
        return SearchService(self.search, *given) if self.search else None

    @property
    def users_folder(self) -> Path:
        return self.home / "users"

    @property
    def chat_services(self) -> list[ChatService]:
        """All of them, configured or not."""
        serves_http = self.http is not None
        return [one(self.channel_values, self.public_url, serves_http) for one in SERVICES.values()]

    @property
    def configured_services(self) -> list[ChatService]:
        return [service for service in self.chat_services if service.is_configured]

    @property
    def oauth_clients(self) -> dict[str, OAuthClient]:
        """By the kind of source that signs in through each."""
        return {
            "google": OAuthClient(
                self.google_client_id,
                self.google_client_secret,
                self.google_login_url,
                self.google_api_url,
            ),
            "microsoft": OAuthClient(
                self.microsoft_client_id,
                login_url=self.microsoft_login_url,
                api_url=self.microsoft_graph_url,
                tenant=self.microsoft_tenant,
            ),
        }

    @property
    def has_webhooks(self) -> bool:
        return any(service.webhook_secret for service in self.chat_services)

    @property
    def link_base(self) -> str | None:
        """What the dashboard's links start with. None if nothing is served."""
        if self.public_url or self.http is None:
            return self.public_url
        host, port = self.http
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    @property
    def secrets(self) -> list[str]:
        keys = [spec.key for spec in (*vars(self.models).values(), self.transcription) if spec]
        keys.append(self.search_key)
        keys += [client.secret for client in self.oauth_clients.values()]
        names = [name for service in SERVICES.values() for name in service.secret_settings]
        return [secret for secret in (*keys, *map(self.channel_values.get, names)) if secret]
