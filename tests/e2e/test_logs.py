import json
import subprocess
import sys

from tests.e2e.process import heard

NOISE = """
import logging, sys, warnings
from bot.service import logs

text, token = sys.argv[1:]
logs.configure("DEBUG", [token])
try:
    raise ValueError(text)
except ValueError:
    logging.getLogger("bot.turns").exception("turn.failed url=%s", token)
    logging.getLogger("asyncio").exception(f"Task failed: {text}")
logging.getLogger("httpx").info(text)
warnings.warn(text)
"""


def test_neither_an_exception_nor_a_library_can_put_text_or_a_token_in_the_log():
    command = [sys.executable, "-c", NOISE, "my diary", "xoxb-private"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "turn.failed" in log and "in=asyncio" in log and log.count("ValueError") >= 2
    assert "diary" not in log and "private" not in log


async def test_logs_can_be_json(tidings, telegram, model):
    tidings.env |= telegram.env | model.env()
    tidings.env |= {"TIDINGS_ALLOW": "telegram:1", "TIDINGS_LOG_JSON": "on"}
    service = await tidings.spawn("run")
    model.script("Hello.")
    telegram.say("1", "hi")
    await heard(telegram, "1", "Hello.")
    await service.terminate()

    entries = [json.loads(line) for line in service.log.splitlines()]
    [turn] = [entry for entry in entries if entry["message"].startswith("turn ")]
    assert (turn["level"], turn["calls"]) == ("info", 1)
    assert turn["usd"] > 0
