"""Checks of what Tidings talks to. None of them disturbs a running service."""

import anyio
import httpx

from bot.agent.fallback import fallback_for
from bot.cli.setup import web_search
from bot.cli.setup.findings import Finding, fault, ok, warning
from bot.cli.setup.models import problem_of
from bot.memory.embeddings import SearchModels
from bot.service.app import App
from bot.service.leadership import has_leader
from bot.service.web.server import listen_on
from bot.settings import SettingsError
from bot.settings.models import ModelSpec
from bot.skills import folder, needs
from bot.sources.kinds.accounts.account import Account
from bot.tools.mcp_config import read_config
from channels.protocol import Health
from storage.stores import users

MCP_START_SECONDS = 30
ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


async def models(app: App) -> list[Finding]:
    """A model that has several roles is called once."""
    roles: dict[ModelSpec, list[str]] = {}
    for role, spec in vars(app.settings.models).items():
        if spec:
            roles.setdefault(spec, []).append(role)
    findings = []
    if app.settings.models.main is None:
        detail = "none is set, so only commands, filters and reminders work"
        findings.append(warning("model", detail, "Run `tidings setup`."))
    for spec, its_roles in roles.items():
        part = f"model ({', '.join(its_roles)})"
        problem = await problem_of(spec, app.settings)
        findings.append(
            fault(part, f"{spec} does not work", problem)
            if problem
            else ok(part, f"{spec} answers")
        )
    triage = app.settings.models.triage
    could = triage and fallback_for(triage, app.settings, reads_mail=False)
    if triage and could and not fallback_for(triage, app.settings, reads_mail=True):
        detail = f"mail waits while {triage} is down, unless TIDINGS_FALLBACK_FOR_MAIL is on"
        findings.append(ok("fallback", detail))
    return findings


async def search(app: App) -> list[Finding]:
    if (service := app.settings.search_service) is None:
        return []
    if problem := await web_search.problem_of(service):
        return [fault("web search", f"{service.engine} does not work", problem)]
    return [ok("web search", f"{service.engine} answers")]


async def skills(app: App) -> list[Finding]:
    findings = []
    for place in sorted(app.settings.users_folder.glob(f"*/{folder.SKILLS}")):
        name, found = place.parent.name, folder.find(place)
        part, fix = f"skills of {name}", f"See `tidings skills list --user {name}`."
        lacking = [one for one, s in found.skills.items() if needs.missing(s, app.shell_of(name))]
        troubles = [*found.problems, *(f"{one} lacks something that it needs" for one in lacking)]
        findings += [warning(part, trouble, fix) for trouble in troubles]
        findings += [] if troubles else [ok(part, f"{len(found.skills)} can be used")]
    return findings


async def channels(app: App) -> list[Finding]:
    findings = []
    for one in app.settings.configured_services:
        health = await one.check()
        if health.ok and one.missing_tokens:
            health = Health(False, f"{one.missing_tokens[0]} is not set: run `tidings setup`")
        findings.append(_from_health(one.title, health))
    none = warning("channels", "there is only the terminal chat", "Run `tidings setup`.")
    return findings or [none]


async def service(app: App) -> list[Finding]:
    running = await _is_running(app)
    stopped = warning("service", "it is not running", "Start it with `tidings` or `tidings run`.")
    state = ok("service", "it is running") if running else stopped
    if app.settings.http is None:
        return [state, ok("HTTP", "off")]
    host, port = app.settings.http
    # On PostgreSQL it may run on another machine, and this one's port is then free.
    if running and not (app.db.shared and _port(host, port).status == "ok"):
        return [state, *await _own_account(ANY_ADDRESS.get(host, host), port)]
    return [state, _port(host, port)]


async def _is_running(app: App) -> bool:
    if not (app.db.shared or (app.settings.home / "locks").is_dir()):
        return False  # Asking would make the folder.
    return await has_leader(app)


def _port(host: str, port: int) -> Finding:
    try:
        listen_on(host, port).close()
    except SettingsError as error:
        cause, _, fix = str(error).rpartition(". ")
        return fault("HTTP", cause, fix)
    return ok("HTTP", f"{host}:{port} is free")


async def _own_account(host: str, port: int) -> list[Finding]:
    """Only the service knows whether its polling works, as when another program has its token."""
    try:
        async with httpx.AsyncClient(timeout=15, trust_env=False) as http:
            answer = await http.get(httpx.URL(scheme="http", host=host, port=port, path="/healthz"))
        reported = answer.json()["channels"].items()
        healths = {name: Health(one["ok"], one["detail"]) for name, one in reported}
    except (httpx.HTTPError, ValueError, LookupError, TypeError):
        fix = "Restart Tidings with these settings, and check TIDINGS_HTTP."
        return [fault("HTTP", f"the service does not answer at {host}:{port}", fix)]
    findings = [_from_health(f"{name} in the service", one) for name, one in healths.items()]
    return [ok("HTTP", f"answers at {host}:{port}"), *findings]


async def embeddings(app: App) -> list[Finding]:
    return await _search_models(app, app.memory.models_for(None))


async def others_embeddings(app: App) -> list[Finding]:
    """Of the people whose language needs other models than the installation's."""
    usual = app.memory.models_for(None).embedder
    everyone = await app.db.read(users.everyone)
    theirs = {app.memory.models_for(user.language) for user in everyone}
    return [
        f for one in theirs if one.embedder is not usual for f in await _search_models(app, one)
    ]


async def _search_models(app: App, models: SearchModels) -> list[Finding]:
    embedder, reranker = models.embedder, models.reranker
    if not embedder.enabled:
        return [ok("embeddings", "off, so search goes by keywords")]
    if not app.settings.home.is_dir():
        return [ok("embeddings", f"{embedder.name} will be loaded on first use")]
    findings = []
    for part, model, loss in (
        ("embeddings", embedder, "search falls back to keywords"),
        ("reranker", reranker, "recall ranks less well"),
    ):
        if model and await model.ready():
            findings.append(ok(part, f"{model.name} works"))
        elif model and model.enabled:
            setting = f"TIDINGS_{part.upper()}"
            fix = f"Check the network, or set {setting} to a folder with the model, or to off."
            findings.append(warning(part, f"{loss}: {model.problem}", fix))
    return findings


async def tool_servers(app: App) -> list[Finding]:
    servers, file = app.tool_servers, app.settings.home / "mcp.json"
    if not servers.configured:
        return [ok("MCP servers", "none is listed")]
    configs, problems = read_config(file), dict[str, str]()
    async with anyio.create_task_group() as group:
        group.start_soon(servers.run)
        await servers.ready(MCP_START_SECONDS)
        for user in {user for config in configs.values() for user in config.users}:
            problems |= servers.problems(user)
        group.cancel_scope.cancel()
    return [
        fault(f"MCP server {name}", problems[name], f"Check its entry in {file}.")
        if name in problems
        else ok(f"MCP server {name}", "it answers" if config.users else "granted to nobody")
        for name, config in configs.items()
    ]


async def extensions(app: App) -> list[Finding]:
    loaded = sum(map(len, vars(app.plugins).values()))
    return [ok("extensions", f"{loaded} loaded")] if loaded else []


async def oauth_clients(app: App) -> list[Finding]:
    """Only a sign-in can show that a client works, and the check of each source does that."""
    findings = []
    for kind in app.source_kinds.values():
        if not isinstance(kind, Account):
            continue
        provider, part = kind.provider, f"{kind.provider.title} sign-in"
        if provider.is_configured:
            findings.append(ok(part, "its OAuth client is set"))
        elif provider.client.id or provider.client.secret:
            fix = f"Set both {' and '.join(provider.client_settings)}."
            findings.append(fault(part, "its OAuth client is only half set", fix))
    return findings


def _from_health(part: str, health: Health) -> Finding:
    if health.ok:
        return ok(part, health.detail)
    cause, _, fix = health.detail.partition(": ")
    return fault(part, cause, fix or "Wait a moment, and look at the log if it lasts.")
