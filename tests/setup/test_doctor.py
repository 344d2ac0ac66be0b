import json
import socket
import sys
from datetime import UTC, datetime
from pathlib import Path

from bot.delivery.post import post
from channels.messages import Chat
from tests.fakes.telegram import OTHER_POLLER
from tests.postgres import only_postgresql
from tests.rig import ADA, BEN
from tests.servers import free_ports
from tests.setup.support import write
from tests.support import eventually


def having(report, status):
    return {check["part"]: check for check in report["checks"] if check["status"] == status}


async def test_it_creates_nothing(cli):
    report = await cli.json("doctor")

    assert report["ok"] and not cli.home.exists()
    assert having(report, "warning").keys() == {"database", "model", "channels", "service"}


async def test_a_sound_installation_passes_without_a_poll(cli, model, telegram, slack):
    cli.env |= model.env() | telegram.env | slack.env
    (cli.folder / "notes").mkdir()
    await cli("sources", "add", "folder", "notes")
    (cli.home / "secret.key").chmod(0o600)

    report = await cli.json("doctor")

    roles = "model (main, triage, escalation, compaction)"
    parts = {"settings", "data folder", "database", roles, "Telegram", "Slack", "source folder"}
    assert having(report, "ok").keys() >= parts | {"HTTP", "embeddings", "delivery"}
    assert "needs a source of email items" in having(report, "warning")["HEARTBEAT.md"]["detail"]
    assert (len(model.requests), telegram.polls) == (1, 0)


async def test_every_fault_is_found_at_once_each_with_a_fix(cli, rig, model, telegram, slack):
    cli.env = cli.env | rig.env
    (notes := cli.folder / "notes").mkdir()
    await cli("sources", "add", "folder", notes)
    notes.rmdir()
    rig.clock.now = datetime(2020, 1, 1, tzinfo=UTC)
    await rig.db.write_global(post, None, "Late", Chat("telegram", "1"))
    sample = Path(__file__).parents[1] / "tools/mcp_sample.py"
    servers = {
        "gone": {"command": str(cli.folder / "no-such-program")},
        "sample": {"command": sys.executable, "args": [str(sample)]},
    }
    files = {
        ".env": "TIDINGS_MAX_ROUNDS=many\nTIDINGS_SHELL=maybe\n",
        "mcp.json": json.dumps({"mcpServers": servers}),
        "users/owner/HEARTBEAT.md": b"\xff\x00\xfe",
    }
    write(cli.home, files)
    (cli.home / ".env").chmod(0o644)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        env = {
            **model.env(prefix="TIDINGS_TRIAGE_MODEL"),
            "TIDINGS_TRIAGE_MODEL_KEY": "sk-wrong-secret",
            "TELEGRAM_BOT_TOKEN": "1:wrong-secret",
            "SLACK_APP_TOKEN": "xapp-wrong-secret",
            "TIDINGS_HTTP": f"127.0.0.1:{taken.getsockname()[1]}",
            "TIDINGS_EMBEDDINGS": str(cli.folder / "no-model"),
        }
        report = await cli.json("doctor", env=env, expect=1)

    faults = having(report, "fault")
    assert faults.keys() == {
        *("settings", "data folder", "model (triage)", "Telegram", "Slack", "HTTP"),
        *("MCP server gone", "source folder", "HEARTBEAT.md", "delivery"),
    }
    assert all(fault["fix"] and "check itself" not in fault["detail"] for fault in faults.values())
    assert sum(check["part"] == "settings" for check in report["checks"]) == 2
    assert "MCP server sample" in having(report, "ok")
    assert "falls back to keywords" in having(report, "warning")["embeddings"]["detail"]
    assert "wrong-secret" not in cli.stdout


async def test_a_damaged_database_and_a_broken_file_are_reported_in_words(cli):
    write(
        cli.home, {"tidings.db": "not a database " * 100, ".env": "nonsense here", "mcp.json": "{"}
    )

    said = await cli("doctor", expect=1)

    assert "FAULT   settings: Line 1 of" in said and "mcp.json: it is not valid JSON" in said
    assert "FAULT   database: it cannot be used" in said and "tidings restore" in said


async def test_a_running_service_is_asked_how_its_polling_goes(cli, tidings, telegram):
    tidings.env |= telegram.env
    tidings.with_http()
    telegram.conflict = OTHER_POLLER
    service = await tidings.start()
    await eventually(lambda: "409" in service.log)

    report = await cli.json("doctor", env=tidings.env, expect=1)

    assert having(report, "ok").keys() >= {"service", "HTTP", "Telegram"}
    assert "another program polls" in having(report, "fault")["telegram in the service"]["detail"]


@only_postgresql
async def test_a_service_on_postgresql_is_seen_to_run(cli, tidings):
    tidings.with_http()
    service = await tidings.start()
    await eventually(lambda: "leading" in service.log)

    report = await cli.json("doctor", env=tidings.env)

    assert having(report, "ok").keys() >= {"service", "HTTP"}
    assert "answers" in having(report, "ok")["HTTP"]["detail"]
    on_a_workers_machine = tidings.env | {"TIDINGS_HTTP": f"127.0.0.1:{free_ports(1)[0]}"}
    assert "service: it is running" in await cli("doctor", env=on_a_workers_machine)


async def test_the_source_of_someone_who_has_left_is_not_read(cli, rig):
    await rig.say("hello", BEN)
    cli.env = cli.env | rig.env
    (notes := cli.folder / "notes").mkdir()
    await cli("sources", "add", "folder", notes, "--user", "ben")
    notes.rmdir()

    report = await cli.json("doctor", env={"TIDINGS_ALLOW": ADA})

    [source] = (check for check in report["checks"] if "source folder" in check["part"])
    assert "has left" in source["detail"]
