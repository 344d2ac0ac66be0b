"""The wiring: the one place that turns settings into objects.

Each part is built when it is first asked for, so that a command pays only for what it uses.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from bot.actions import abilities, briefing
from bot.actions.abilities import Abilities
from bot.actions.context import ActionContext
from bot.actions.drafting import Drafter
from bot.actions.worker import ActionWorker
from bot.agent.fallback import ModelOrFallback, Outages, WithFallback, fallback_for
from bot.agent.hooks import Budgets, IterationCap, repeated_call
from bot.agent.meter import Meter
from bot.agent.models.connect import connect
from bot.agent.models.prices import is_free
from bot.agent.models.protocol import Model
from bot.agent.token_budget import SizedModel
from bot.agent.work import Work
from bot.chat import people
from bot.chat.commands.invocation import CommandServices
from bot.chat.commands.menu import described
from bot.chat.intake import Intake
from bot.chat.media.reading import Reader
from bot.chat.media.speech import Transcriber
from bot.conversation.compactor import Compactor
from bot.conversation.turns import Turns
from bot.delivery.admission import Admission
from bot.delivery.audience import for_sender
from bot.delivery.pacing import Pacer
from bot.delivery.presence import present
from bot.delivery.routing import Router
from bot.delivery.sender import Line, OutboxSender
from bot.heartbeat import notices
from bot.heartbeat.gate import Gate
from bot.heartbeat.judges import Escalation, Triage
from bot.heartbeat.tasks.template import DEFAULT
from bot.heartbeat.ticks import Ticks
from bot.heartbeat.understanding import LineReader, Understanding
from bot.memory.documents.store import DocumentStore
from bot.memory.embeddings import search_models
from bot.memory.search import Memory
from bot.net.guard import Guard
from bot.service import plugins
from bot.settings import Settings, SettingsError
from bot.settings.models import ModelSpec
from bot.skills.needs import Shell
from bot.sources.contract import SourceKind
from bot.sources.drops import Drops
from bot.sources.kinds import all_kinds
from bot.sources.kinds.accounts.account import Account
from bot.sources.polling import Poller
from bot.sources.sign_in import SignIn
from bot.sources.vault import Vault
from bot.tools.calendar import calendar_tool
from bot.tools.calendar_actions import calendar_action_tools
from bot.tools.files import FILE_TOOLS, send_file
from bot.tools.mail import mail_tools
from bot.tools.mail_actions import draft_tool, mail_action_tools
from bot.tools.mcp_servers import McpServers
from bot.tools.notes import note_tools
from bot.tools.proposing import Proposer
from bot.tools.recall import memory_tools
from bot.tools.shell import shell
from bot.tools.tasks import manage_tool
from bot.tools.toolbox import Agents, Toolbox
from bot.tools.web import web_fetch
from bot.tools.web_search import web_search
from channels.messages import Chat, Sender
from channels.protocol import Channel, Files, Health
from storage.database import Database
from storage.stores import users
from storage.stores.users import User
from storage.transaction import Clock

if TYPE_CHECKING:
    from channels.terminal.channel import TerminalChannel

LONGEST_CATCH_UP = timedelta(days=6)
"""Less than the inbox keeps the keys by which a message is known again."""


def wall_clock() -> datetime:
    return datetime.now(UTC)


class App:
    """Use as `async with App(settings) as app`."""

    def __init__(self, settings: Settings, clock: Clock = wall_clock) -> None:
        self.settings = settings
        url = settings.database_url or f"sqlite:///{settings.home / 'tidings.db'}"
        self.db = Database(url, clock, beacon=settings.home / "locks" / "busy")
        self.locks = self.db.locks(settings.home / "locks")
        self.documents = DocumentStore(settings.users_folder, DEFAULT)
        self.admission = Admission(settings.allow)
        self.router = Router(self.locks, self.admission)
        self.guard = Guard(settings.fetch_allow)
        self.budgets = Budgets(
            settings.turn_budget, settings.day_budget, settings.month_budget, settings.total_budget
        )
        triage = settings.models.triage
        paid = triage is not None and not is_free(triage)
        self.gate = Gate(
            settings.heartbeat_every, paid, self.admission.has_left, bool(settings.models.reader)
        )
        self.is_demo = False
        self._connections: dict[ModelSpec, Model] = {}

    async def __aenter__(self) -> "App":
        self._make_home_private()
        async with self.locks.hold("migration"):
            await self.db.migrate()
        await self.db.write_global(people.ensure_owner, self.documents)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if "poller" in vars(self):
            await self.poller.close()
        for channel in vars(self).get("remote_channels", ()):
            await channel.close()
        for model in self._connections.values():
            await model.close()
        await asyncio.to_thread(self.db.close)

    @cached_property
    def plugins(self) -> plugins.Plugins:
        return plugins.installed()

    @cached_property
    def meter(self) -> Meter:
        cap = IterationCap(self.settings.max_rounds)
        return Meter(self.db, self.budgets, [cap, repeated_call, *self.plugins.stop_hooks])

    @cached_property
    def memory(self) -> Memory:
        settings = self.settings
        models = search_models(settings.embeddings, settings.reranker, settings.home / "models")
        return Memory(self.db, *models, settings.language)

    @cached_property
    def tool_servers(self) -> McpServers:
        try:
            return McpServers.load(self.settings.home / "mcp.json")
        except ValueError as error:
            raise SettingsError(str(error)) from None

    @cached_property
    def agents(self) -> Agents:
        settings, proposer = self.settings, Proposer(self.db, self._action_context)
        service = settings.search_service
        toolbox = Toolbox(
            notes=note_tools(self.db, self.documents, settings.models),
            manage=manage_tool(self.db, self.documents, settings.models),
            memory=memory_tools(self.memory),
            calendar=calendar_tool(self.db),
            mail=mail_tools(self.db),
            mail_actions=mail_action_tools(self.db, proposer),
            calendar_actions=calendar_action_tools(self.db, proposer),
            draft=draft_tool(self.db),
            files=[*FILE_TOOLS, send_file(self.db)],
            web=[*([web_search(service, self.meter)] if service else []), web_fetch(self.guard)],
            extra=[
                *([shell(variables=settings.shell_variables)] if settings.shell else []),
                *self.plugins.tools,
            ],
            servers=self.tool_servers,
        )
        main = self._model(settings.models.main)
        escalation = self._model(settings.models.escalation, reads_mail=True)

        async def can(user: User) -> Abilities:
            return await self.db.read_inline(abilities.of_user, user)

        try:
            models = main, escalation, self._model(settings.models.escalation)
            return Agents(self.meter, toolbox, settings.users_folder, *models, can, self.shell_of)
        except ValueError as error:
            raise SettingsError(str(error)) from None

    def shell_of(self, user_name: str) -> Shell:
        is_allowed = self.settings.shell and user_name == users.OWNER
        return Shell(is_allowed, self.settings.shell_variables)

    @cached_property
    def media(self) -> Reader:
        settings = self.settings
        meter = self.meter if settings.models.main else None
        transcriber = Transcriber(settings.transcription, settings.home / "models", meter)
        return Reader(self.db, self._files_of, transcriber)

    @cached_property
    def compactor(self) -> Compactor | None:
        model = self._model(self.settings.models.compaction, reads_mail=True)
        return Compactor(self.db, self.locks, self.documents, self.meter, model) if model else None

    @cached_property
    def triage(self) -> Triage | None:
        most = self.settings.report_tokens
        model, second = (self._model(spec, most, reads_mail=True) for spec in self._triage_specs)
        return Triage(self.meter, model, second) if model else None

    @cached_property
    def triage_models(self) -> list[SizedModel]:
        """Without the fallback, so that a score is of these models alone."""
        most = self.settings.report_tokens
        return [SizedModel(self._connected(spec), most) for spec in self._triage_specs if spec]

    @property
    def _triage_specs(self) -> tuple[ModelSpec | None, ModelSpec | None]:
        """The model that reads all the news, and the one that gives a second opinion."""
        triage, main = self.settings.models.triage, self.settings.models.main
        return triage, main if self.settings.second_opinion and triage not in (None, main) else None

    @cached_property
    def line_reader(self) -> LineReader | None:
        model = self._model(self.settings.models.reader)
        return LineReader(self.meter, model) if model else None

    @cached_property
    def ticks(self) -> Ticks:
        reader = self.line_reader
        understanding = (
            Understanding(reader, self.documents, self.settings.models) if reader else None
        )
        escalation = Escalation(self.agents.for_escalation, self.agents.for_scheduled_task)
        models = self.triage, escalation, understanding
        return Ticks(self.db, self.locks, self.documents, self.gate, *models, self._look_for_news)

    @cached_property
    def vault(self) -> Vault:
        return Vault(self.settings.home / "secret.key")

    @cached_property
    def poller(self) -> Poller:
        kinds, has_left = self.plugins.sources, self.admission.has_left
        clients = self.settings.oauth_clients
        return Poller(self.db, self.locks, self.vault, kinds, self.guard, has_left, clients)

    @cached_property
    def source_kinds(self) -> dict[str, SourceKind]:
        return all_kinds(self.plugins.sources, self.settings.oauth_clients)

    def sign_in(self, user_id: int, account: Account) -> SignIn:
        return SignIn(self.db, self.locks, self.vault, user_id, account)

    @cached_property
    def actions(self) -> ActionWorker:
        has_model = self.settings.models.main is not None
        return ActionWorker(self.db, self.locks, self._action_context, has_model)

    @cached_property
    def drops(self) -> Drops:
        return Drops(self.db, self.settings.users_folder, self.admission.has_left)

    def intake(self, channel_health: Callable[[], Mapping[str, Health]]) -> Intake:
        return Intake(self.db, self.admission, self.command_services(channel_health))

    def command_services(
        self, channel_health: Callable[[], Mapping[str, Health]]
    ) -> CommandServices:
        return CommandServices(
            self.settings, self.documents, self.gate, self.budgets, channel_health, users.TERMINAL
        )

    def turns(self, lines: Mapping[str, Line], only_user: int | None = None) -> Turns:
        """Drafts are shown on these lines. On PostgreSQL, the leader shows the typing sign."""
        presence = partial(present, lines, typing=not self.db.shared)
        parts = self.documents, self.meter, self.agents.for_turn, self.media, presence
        brief = partial(briefing.for_turn, self.db)
        return Turns(self.db, self.locks, *parts, brief, self.memory, only_user)

    def outbox_sender(self, lines: Mapping[str, Line]) -> OutboxSender:
        return OutboxSender(self.db, self.admission, self.router, lines)

    @cached_property
    def remote_lines(self) -> dict[str, Line]:
        rate = self.settings.send_rate
        return {one.name: Line(one, Pacer(one.limits, rate)) for one in self.remote_channels}

    @cached_property
    def remote_channels(self) -> list[Channel[Any]]:
        """Those that have a token. Their SDKs are slow to import, so the others' are not."""
        return [
            service.open(
                described(),
                partial(self._known_since, service.name),
                partial(for_sender, self.db, service.name),
            )
            for service in self.settings.configured_services
        ]

    def terminal(
        self, sender: Sender, answered: Callable[[], Awaitable[None]]
    ) -> "TerminalChannel":
        from channels.terminal.channel import TerminalChannel

        return TerminalChannel(sender.id, sender, answered, sys.stdin, sys.stdout)

    def _action_context(self, user: User, chat: Chat | None) -> ActionContext:
        write = partial(Drafter(self.db, self.agents.for_drafting).write, Work(user, chat))
        folder = self.documents.folder(user)
        return ActionContext(self.db, user, folder, self.guard, self.poller.connect, write)

    def _files_of(self, name: str) -> Files | None:
        """Any process may take a turn, also one that listens to no channel."""
        return next((one.files for one in self.remote_channels if one.name == name), None)

    async def _known_since(self, channel: str) -> dict[str, datetime]:
        earliest = self.db.clock() - LONGEST_CATCH_UP
        return {
            account.sender_id: max(account.known_since, earliest)
            for account in await self.db.read(users.accounts_on, channel)
            if account.known_since and self.admission.admits(account)
        }

    async def _look_for_news(self, user_id: int) -> None:
        await asyncio.gather(self.poller.poll_user(user_id), self.drops.scan_user(user_id))

    def _model(
        self, spec: ModelSpec | None, most_tokens: int | None = None, *, reads_mail: bool = False
    ) -> SizedModel | None:
        """`reads_mail` is for a role that is sent mail without the user's asking."""
        if spec is None:
            return None
        settings = self.settings
        model: ModelOrFallback = self._connected(spec)
        if fallback := fallback_for(spec, settings, reads_mail=reads_mail):
            model = WithFallback(self._connected(spec), self._connected(fallback), self._outages)
        return SizedModel(model, most_tokens or settings.context_tokens)

    @cached_property
    def _outages(self) -> Outages:
        return Outages(self.db, notices.tell)

    def _connected(self, spec: ModelSpec) -> Model:
        """One connection for all roles: Ollama reloads a model whose context size changes."""
        settings = self.settings
        if spec not in self._connections:
            self._connections[spec] = connect(
                settings.tuned(spec),
                context_tokens=settings.context_tokens,
                timeout_seconds=settings.timeout_for(spec),
            )
        return self._connections[spec]

    def _make_home_private(self) -> None:
        home = self.settings.home
        try:
            home.mkdir(parents=True, exist_ok=True)
            home.chmod(0o700)
            if (home / ".env").is_file() and (home / ".env").stat().st_mode & 0o077:
                (home / ".env").chmod(0o600)
        except OSError as error:
            raise SettingsError(
                f"TIDINGS_HOME ({home}) cannot be used: {error.strerror}."
            ) from None
