"""Examining an installation as it is: nothing is created, migrated or put right on the way."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from pathlib import Path

from bot.cli.setup import chat_apps
from bot.cli.setup import data_checks as data
from bot.cli.setup import service_checks as services
from bot.cli.setup.findings import Finding, fault, ok
from bot.cli.setup.places import Places
from bot.service.app import App
from bot.settings import SettingsError

Check = Callable[[App], Awaitable[list[Finding]]]

SERVICES: dict[str, Check] = {
    "models": services.models,
    "channels": services.channels,
    "service": services.service,
    "embeddings": services.embeddings,
    "web search": services.search,
    "skills": services.skills,
    "MCP servers": services.tool_servers,
    "OAuth clients": services.oauth_clients,
    "extensions": services.extensions,
}
IN_DATABASE: dict[str, Check] = {
    "owner": data.owner,
    "sources": data.sources_of_all,
    "HEARTBEAT.md": data.tasks,
    "delivery": data.delivery,
    "other languages": services.others_embeddings,
    "groups": chat_apps.check_groups,
}


async def examine(environment: Mapping[str, str], folder: Path) -> list[Finding]:
    try:
        places = Places(environment, folder)
    except SettingsError as error:
        return [fault("settings", str(error), "Correct it.")]
    settings, broken = places.settings()
    findings = [fault("settings", one, _mend(places, one)) for one in broken]
    findings = findings or [ok("settings", "all can be read")]
    findings += data.folder(settings.home, [file.path for file in places.files])
    checks = dict(SERVICES)
    async with aclosing(App(settings)) as app:
        # With its URL broken, we would be looking at the wrong database.
        if not any(one.startswith("TIDINGS_DATABASE_URL") for one in broken):
            findings.append(await data.database(app))
            checks |= IN_DATABASE if findings[-1].status == "ok" else {}
        for found in await asyncio.gather(*(_run(app, *check) for check in checks.items())):
            findings += found
    return findings


async def _run(app: App, part: str, check: Check) -> list[Finding]:
    """One part's trouble must not hide the others'."""
    try:
        return await check(app)
    except SettingsError as error:
        return [fault(part, str(error), "Correct that: Tidings does not start until then.")]
    except Exception as error:
        detail = f"the check itself failed with {type(error).__name__}"
        return [fault(part, detail, "Mend any other fault first, then run this again.")]


def _mend(places: Places, broken: str) -> str:
    name = broken.split()[0]
    where = f" in {places.source_of(name)}" if name in places.values() else ""
    return f"Correct it{where}, or run `tidings setup`. The other checks go on without it."
