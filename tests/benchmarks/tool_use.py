"""Whether a real local model does everyday jobs with the tools, through `tidings run`.

python -m tests.benchmarks.tool_use [--url http://127.0.0.1:11434] [--model smollm3]

The model is SmolLM3-3B in Ollama. A copy of it is made there, with a template that offers tools.
"""

import argparse
import asyncio
import json
import re
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx
import jinja2
from huggingface_hub import hf_hub_download

from tests.e2e.process import Installation
from tests.fakes.search import FakeSearch
from tests.fakes.telegram import FakeTelegram
from tests.setup.support import write

FILES = {
    "offer.eml": "From: Kim <kim@northwind.example>\nSubject: Offer\n\nWe ask for a 12% discount.",
    "trips/SKILL.md": "---\ndescription: How to plan a trip\n---\nAlways suggest the night train.",
}
JOBS = [
    # What is said, the tool that must succeed, and what must stand in the answers.
    ("hi", None, ""),
    ("Remember that my dentist is Dr Okafor", "remember", "Okafor"),
    ("Remind me tomorrow at 9 to call the dentist", "remind", "09:00"),
    ("Cancel my dentist reminder", "manage", "ancel"),
    ("Tell me when an invoice is overdue", "watch", "overdue"),
    ("Set my time zone to Berlin", "manage", "Berlin"),
    ("Write milk and eggs into a file called shopping.txt", "file_write", "shopping"),
    ("What is on my calendar tomorrow?", "calendar", ""),
    ("What discount did Kim ask for?", None, "12"),
    ("Search the web for the weather in Oslo", "web_search", "ain"),
    ("Plan a trip to Vienna, using my trips skill", "skill", "night train"),
    ("Erinnere mich in 20 Minuten an den Tee", "remind", "Tee"),
]


def template():
    """The model's own opening, since it calls no tool after other words, and then Ollama's loop."""
    own = Path(hf_hub_download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja")).read_text()
    opening = jinja2.Template(re.sub(r"{% (end)?generation %}", "", own)).render(
        messages=[{"role": "system", "content": "{{ .System }}"}],
        tools=["{{ range .Tools }}{{ json .Function }}\n{{ end -}}"],
        enable_thinking=False,
        strftime_now=time.strftime,
    )
    return opening.strip() + "\n" + Path(__file__).with_name("smollm3.template").read_text()


def query(tidings, statement):
    with closing(sqlite3.connect(tidings.home / "tidings.db")) as db:
        return db.execute(statement).fetchall()


async def turn(tidings, telegram, text):
    """The tool calls that it made, and all that came back."""
    [(seq, rows)] = query(tidings, "select (select max(seq) from history), count(*) from inbox")
    before = len(telegram.sent("1"))
    telegram.say("1", text)
    busy = "select count(*), count(nullif(is_open, 1)), (select count(*) from outbox) from inbox"
    while query(tidings, busy) != [(rows + 1, rows + 1, 0)]:
        await asyncio.sleep(0.2)
    stored = query(tidings, f"select rounds from history where seq > {seq or 0}")
    steps = [step for (one,) in stored for each in json.loads(one) for step in each["steps"]]
    return steps, "\n".join(message.text for message in telegram.sent("1")[before:])


async def measure(tidings, telegram):
    done = 0
    for text, tool, words in JOBS:
        began = time.monotonic()
        steps, answer = await turn(tidings, telegram, text)
        worked = {one["call"]["name"] for one in steps if not one["result"].startswith("Error")}
        is_done = (tool is None or tool in worked) and words in answer
        done += is_done
        print(f"\n{'done' if is_done else 'NOT DONE'} in {time.monotonic() - began:.0f} s: {text}")
        for step in steps:
            print("   ", step["call"]["name"], step["call"]["arguments"], "->", step["result"][:99])
        print("   ", repr(answer[:400]), flush=True)
    print(f"\n{done} of {len(JOBS)} done")


async def main(folder, url, model):
    copy = {"model": f"{model}-tools", "from": model, "template": template(), "stream": False}
    httpx.post(f"{url}/api/create", json=copy, timeout=60, trust_env=False).raise_for_status()
    tidings = Installation(write(folder, FILES))
    async with FakeTelegram() as telegram, FakeSearch() as search:
        tidings.env |= telegram.env | search.env("searxng") | {"TIDINGS_ALLOW": "telegram:1"}
        tidings.env |= {"TIDINGS_MODEL": f"ollama:{copy['model']}", "TIDINGS_MODEL_URL": url}
        tidings.env["TIDINGS_TRIAGE_MODEL"] = "off"
        await tidings.cli("ingest", "offer.eml", "--user", "telegram:1")
        await tidings.cli("skills", "add", "trips", "--user", "telegram:1")
        try:
            await tidings.start()
            await measure(tidings, telegram)
        finally:
            await tidings.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:11434")
    parser.add_argument("--model", default="smollm3")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), options.url, options.model))
