"""A fault run: kill the real service again and again, let it finish, and check the records."""

import asyncio
import itertools
import os
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import certifi

from channels.protocol import RESENT_MARK
from storage.database import Database
from storage.stores import totals
from tests.agent import probes
from tests.chaos import payments, records
from tests.chaos.forking import Forker
from tests.chaos.people import DEEDS, WATCHED, Person
from tests.chaos.weather import UnsteadyModel, UnsteadySlack, UnsteadyTelegram, Weather
from tests.e2e.process import heard
from tests.support import eventually

ROOT = Path(__file__).parents[2]
MOMENTS = {"at work": 70, "by the clock": 15, "in start-up": 15}
DEEDS_PER_LIFE = 7
HOUR, DAY = 3600, 24 * 3600
CLOCKS = [-DAY, -HOUR, -30, 0, 30, HOUR, DAY]
"""How many seconds the service's clock may be ahead of the platforms'."""

STEP_CHANCE = 0.15
SETTINGS = {
    "TIDINGS_ALLOW": "telegram:*,slack:*",
    "TIDINGS_CONTEXT_TOKENS": "12000",
    "TIDINGS_HEARTBEAT_EVERY": "90s",
    "TIDINGS_MODEL_TIMEOUT": "3",
    "TIDINGS_REPLY_TOKENS": "32000",  # One turn may answer several long messages.
    "TIDINGS_SEND_RATE": "0",
    "TIDINGS_USER_RATE": "0",
}


@dataclass
class Outcome:
    seed: int
    records: dict
    """What was checked, by person or by mail."""

    problems: list[str]
    figures: dict[str, Counter]

    def __str__(self):
        lines = [
            f"{title}: {'; '.join(f'{count} {what}' for what, count in sorted(counts.items()))}"
            for title, counts in self.figures.items()
        ]
        verdict = f"FAILED with {len(self.problems)} problems" if self.problems else "Passed"
        return "\n".join([*lines, *self.problems[:50], f"{verdict}, SEED={self.seed}"])


class FaultRun:
    """What the runs share. Each has its own `_set_out`, `_live_and_die`, `_finish`, `_outcome`."""

    def __init__(self, tidings, seed, model_type):
        self._tidings, self._seed = tidings, seed
        self._random = random.Random(seed)
        self._weather = weather = Weather(seed)
        self._model = model_type(weather)
        self._telegram, self._slack = UnsteadyTelegram(weather), UnsteadySlack(weather)
        self._servers = [self._model, self._telegram, self._slack]
        self._numbers = itertools.count(1)
        self._kills, self._deeds = Counter(), Counter()
        self._lives = []
        self._start_seconds = self._ahead = 0
        self._set_clock = tidings.with_settable_clock()
        # Loading every trusted certificate for each HTTP client would be much of a start.
        (bundle := tidings.folder / "bundle.pem").write_text(
            certifi.contents().strip().rpartition("\n\n")[2]
        )
        tidings.env["SSL_CERT_FILE"] = str(bundle)

    async def play(self, kills, patience=300):
        """`patience` is how many seconds the last process gets to clear the backlog."""
        async with AsyncExitStack() as stack:
            for server in self._servers:
                await stack.enter_async_context(server)
            self._tidings.env |= SETTINGS | self._model.settings
            self._tidings.env |= self._telegram.env | self._slack.env
            self._forker = await stack.enter_async_context(Forker(self._tidings))
            database = Database(self._tidings.env["TIDINGS_DATABASE_URL"], self._now)
            self._db = stack.enter_context(closing(database))
            try:
                await self._set_out()
                self._weather.stormy = True
                while self._kills.total() < kills:
                    await self._live_and_die()
                self._weather.stormy = False
                problems = await self._finish(patience)
            except* AssertionError as group:
                problems = [f"stopped: {error}" for error in group.exceptions]
        return self._outcome(problems + self._logged_errors())

    def chats(self):
        return {one.name: [*map(records.as_text, one.service.sent(one.id))] for one in self._people}

    def _accounts(self, people_per_channel):
        return [
            (service, f"{prefix}{number}")
            for service, prefix in [(self._telegram, ""), (self._slack, "U")]
            for number in range(1, people_per_channel + 1)
        ]

    def _now(self):
        return datetime.now(UTC) + timedelta(seconds=self._ahead)

    async def _spawn(self, forked=True):
        self._lives.append(await (self._forker.spawn() if forked else self._tidings.spawn("run")))
        return self._lives[-1]

    async def _serving(self, life, may_be_killed=lambda: False):
        began = time.monotonic()
        await eventually(lambda: _started(life) or life.process.returncode is not None)
        assert life.process.returncode is None or may_be_killed(), f"it did not start: {life.log}"
        self._start_seconds = time.monotonic() - began
        return life

    async def _kill(self, life, moment):
        assert life.process.returncode is None, f"it died by itself: {life.log}"
        await life.kill()
        self._count_kill(life, moment)

    def _count_kill(self, life, moment):
        self._kills[moment] += 1
        assert " ERROR " not in life.log, "it logged an error, so the run ends here"

    def _logged_errors(self):
        lines = (line for life in self._lives for line in life.log.splitlines())
        return [f"logged: {line}" for line in lines if " ERROR " in line or "Traceback" in line]


class Run(FaultRun):
    def __init__(self, tidings, seed, people_per_channel=3):
        super().__init__(tidings, seed, UnsteadyModel)
        accounts = self._accounts(people_per_channel)
        self._people = [Person(*one, tidings.home, self._now) for one in accounts]
        site = probes.install(tidings.folder, payments.ENTRY_POINTS)
        tidings.env["PYTHONPATH"] = os.pathsep.join(map(str, [ROOT, site]))

    async def _set_out(self):
        """The first kill is aimed at the creation of the data folder and the database."""
        life = await self._spawn()
        await eventually(self._tidings.home.exists)
        await asyncio.sleep(self._random.uniform(0, 0.3))
        await self._kill(life, "in start-up")
        life = await self._serving(await self._spawn())
        for person in self._people:
            person.command(f'watch "{WATCHED}"')
            await heard(person.service, person.id, WATCHED)
        self._weather.stormy = True
        for person, deed in zip(itertools.cycle(self._people), DEEDS):
            self._do(person, deed)  # So that even the shortest run has one of each.
        await self._amid_work(self._random.randint(5, 15), self._random.uniform(0, 0.05))
        await self._kill(life, "at work")

    async def _live_and_die(self):
        """Every choice is drawn before the life begins, so that timing cannot change the plan."""
        draw = self._random
        [moment] = draw.choices([*MOMENTS], MOMENTS.values())
        people = draw.choices(self._people, k=DEEDS_PER_LIFE)
        deeds = draw.choices([*DEEDS], DEEDS.values(), k=DEEDS_PER_LIFE)
        plan = list(zip(people, deeds, strict=True))
        cut = draw.choice([self._model, self._telegram, self._slack, *[None] * 6])
        share, requests, cut_after = draw.random(), draw.randint(1, 16), draw.uniform(0, 0.6)
        while_down, while_up = (
            draw.choice(CLOCKS) if draw.random() < STEP_CHANCE else None for _ in range(2)
        )

        self._step_clock(while_down, "while down")
        life = await self._spawn()
        for step in plan[:2]:
            self._do(*step)
        if moment == "in start-up":
            await asyncio.sleep(share * self._start_seconds)
            await self._kill(life, "by the clock" if _started(life) else moment)
            return
        await self._serving(life)
        self._step_clock(while_up, "while up")
        async with asyncio.TaskGroup() as meanwhile:
            meanwhile.create_task(self._act(plan[2:]))
            meanwhile.create_task(self._cut(cut, cut_after))
            if moment == "by the clock":
                await asyncio.sleep(2 + 3 * share)  # Long enough for a tick.
            elif not await self._amid_work(requests, 0.05 * share):
                moment = "by the clock"
            await self._kill(life, moment)

    async def _amid_work(self, requests, then_seconds):
        """Wait for so many more model calls and sends. Says whether they came."""
        work, give_up = self._weather.work, time.monotonic() + 4
        wanted = work.total() + requests
        await eventually(lambda: work.total() >= wanted or time.monotonic() > give_up)
        await asyncio.sleep(then_seconds)
        return work.total() >= wanted

    async def _act(self, plan):
        for step in plan:
            self._do(*step)
            await asyncio.sleep(0.04)
            self._read()

    def _read(self):
        for person in self._people:
            person.read()

    def _step_clock(self, ahead, when):
        if ahead not in (None, self._ahead):
            way = "forward" if ahead > self._ahead else "back"
            self._weather.faults[f"clock set {way} {when}"] += 1
            self._ahead = ahead
            self._set_clock(ahead)
            for person in self._people:
                person.record.expectations.note_time(self._now())

    async def _cut(self, server, after_seconds):
        if server:
            await asyncio.sleep(after_seconds)
            server.drop_connections()
            self._weather.faults["all connections dropped"] += 1

    async def _finish(self, patience):
        """The backlog must clear on the earliest clock yet, or a step forward could do it."""
        self._step_clock(min(CLOCKS) - HOUR, "while down")
        life = await self._serving(await self._spawn(forked=False))
        self._step_clock(min(CLOCKS) - 2 * HOUR, "while up")
        await asyncio.sleep(2)
        for person, deed in zip(self._people, ("remind", "rule", "short"), strict=False):
            self._do(person, deed)
        if problems := await self._settled(patience):
            return problems
        self._step_clock(max(CLOCKS) + HOUR, "while up")  # Past every reminder and deadline.
        await self._settled(patience)
        assert await life.terminate() == 0, "the last process did not stop cleanly"
        return await self._db.read(self._problems)

    async def _settled(self, patience):
        """Gives the problems that are left when patience ends."""
        give_up = time.monotonic() + patience
        for look in itertools.count():
            if look % 20 == 0:  # A trigger spares the wait after a failed triage.
                for person in self._people:
                    person.command("heartbeat trigger")
            await asyncio.sleep(0.5)
            self._read()
            if not (problems := await self._db.read(self._problems)) or time.monotonic() > give_up:
                break
        return problems

    def _problems(self, tx):
        queues = totals.read(tx).queues
        found = [f"stuck: {q.waiting} rows in {name}" for name, q in queues.items() if q.waiting]
        for person in self._people:
            person.look(tx)
            found += [f"{problem} ({person.name})" for problem in records.problems(person.record)]
        return found

    def _do(self, person, deed):
        self._deeds[deed] += 1
        person.do(deed, next(self._numbers))

    def _outcome(self, problems):
        kept = {person.name: person.record for person in self._people}
        return Outcome(self._seed, kept, problems, self._figures())

    def _figures(self):
        kept = [person.record for person in self._people]
        seen = [text for record in kept for text in record.seen]
        results = {
            "messages received": len(seen),
            "marked as repeats": sum(text.startswith(RESENT_MARK) for text in seen),
            "turns": sum(len(record.turns) for record in kept),
            "turns that ended in a notice": sum(ok is False for r in kept for _, ok in r.turns),
            "questions": sum(bool(records.QUESTION.search(text)) for text in seen),
            "taps": sum(len(record.taps) for record in kept),
            "wires made": sum(f"wire-{n}" in r.said for r in kept for n in r.payments),
            "payments": sum(len(record.payments) for record in kept),
            "files read": sum(len(record.files_stored) for record in kept),
            "files sent": len({tag for text in seen for tag in records.ENCLOSURE.findall(text)}),
            "compactions": sum(len(record.compacted) for record in kept),
            "ticks": sum(life.log.count("INFO tick ") for life in self._lives),
        }
        expected = (record.expectations.figures(record.seen) for record in kept)
        return {
            "Kills": self._kills,
            "Deeds": self._deeds,
            "Requests": self._weather.work,
            "Faults": self._weather.faults,
            "Results": sum(expected, Counter(results)),
        }


def _started(life):
    return "INFO started" in life.log
