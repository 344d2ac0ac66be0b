"""The second fault run: every kill is aimed at a step of sending, saving or archiving a mail."""

import asyncio
import re
import signal
import time
from collections import Counter
from datetime import timedelta
from functools import partial

from storage.snapshot import all_of
from storage.stores import totals
from storage.stores.actions import Action, State
from tests.chaos import mail_servers, matters
from tests.chaos.correspondents import Correspondent
from tests.chaos.mail_servers import AFTER_TAP, ImapRelay, Trap, UnsteadySmtp, after, before
from tests.chaos.run import DAY, FaultRun, Outcome
from tests.chaos.weather import UnsteadyModel, this_turn
from tests.e2e.process import heard
from tests.fakes.model import Call, Say
from tests.servers import Dovecot

AIMS = [
    (AFTER_TAP, "send"),
    (mail_servers.AT_RCPT, "send"),
    *[(mail_servers.BEFORE_DATA, "send"), (mail_servers.AFTER_DATA, "send")] * 2,
    (mail_servers.AFTER_ANSWER, "send"),
    *[(when("filing in Sent"), "send") for when in (before, after)],
    *[(when("saving a draft"), "draft") for when in (before, after)],
    *[(when("archiving"), "archive") for when in (before, after)],
]
"""Each step, with a deed that leads to it. They are taken in turn, in a shuffled order."""

DEEDS = {
    "send": 3,
    "send twice": 4,
    "revise": 3,
    "send and cancel": 2,
    "cancel and send": 1,
    "leave": 0.5,
    "draft": 1,
    "draft and send": 1,
    "archive": 1,
}
MISSED = "that missed their step"
MAILS_IN_STOCK = 6
EXPECTED_WITHIN = timedelta(seconds=200)
SECONDS_DOWN = 150
"""By its own clock. Alerts that came any closer together would be a flood, with no buttons."""

SECONDS_BETWEEN_DEEDS, LONGEST_LIFE_SECONDS = 0.3, 30


class ReplyingModel(UnsteadyModel):
    def _chat(self, request):
        turn = this_turn(request)
        wishes = re.findall(r"Answer (#\d+) with (text-\d+-\d)", turn)
        calls = [
            Call("mail_send", {"reply_to": alert, "body": text})
            for alert, text in wishes
            if f'"body": "{text}"' not in turn
        ]
        return Say(calls=calls[:3]) if calls else Say("It is ready for your tap.")


class AimedRun(FaultRun):
    """A run whose servers kill the process at a chosen step of an action."""

    def __init__(self, tidings, dovecot, seed):
        super().__init__(tidings, seed, ReplyingModel)
        self._trap = Trap()
        self._smtp = UnsteadySmtp(self._weather, self._trap)
        self._imap = ImapRelay(dovecot, self._trap)
        self._servers += [self._smtp, self._imap]
        self._smtp.on_mail = self._note_taken
        self._aims, self._ahead = [], -DAY
        self._set_clock(self._ahead)
        tidings.env["TIDINGS_DAY_SENDS"] = "100000"

    async def _connect(self, watched):
        """Everyone gets a task with this filter, and a mailbox."""
        # After a missed tick, alerts would come as a digest.
        self._tidings.env["TIDINGS_HEARTBEAT_EVERY"] = "1h"
        life = await self._serving(await self._spawn())
        for person in self._people:
            person.command(f"watch {watched}")
            await heard(person.service, person.id, watched)
        assert await life.terminate() == 0, "the first process did not stop cleanly"
        add = "sources", "add", "imap", self._imap.address, "--security", "plain"
        add += "--write", "--smtp", self._smtp.address
        for person in self._people:
            login = "--user", person.name, "--username", person.mailbox.username
            await self._tidings.cli(*add, *login, stdin=Dovecot.password)

    def _next_of(self, aims):
        self._aims = self._aims or self._random.sample(aims, len(aims))
        return self._aims.pop()

    async def _aim_at(self, step, passes, begin_deed):
        """One life."""
        self._ahead += SECONDS_DOWN
        self._set_clock(self._ahead)
        await self._stock_up()
        life = await self._spawn()
        self._trap.set(life, step, passes)
        await self._serving(life, may_be_killed=lambda: self._trap.has_sprung)
        await self._work_until_killed(life, begin_deed)
        self._trap.step = None
        assert self._trap.has_sprung or life.process.returncode is None, life.log
        await life.kill()
        self._count_kill(life, step if self._trap.has_sprung else MISSED)

    async def _work_until_killed(self, life, begin_deed):
        began = next_deed = time.monotonic()
        while life.process.returncode is None and time.monotonic() < began + LONGEST_LIFE_SECONDS:
            self._read()
            if time.monotonic() > next_deed:
                next_deed = time.monotonic() + SECONDS_BETWEEN_DEEDS
                begin_deed()
            if self._trap.step == AFTER_TAP and await self._is_about_to_connect():
                # No server sees this step, so the process is frozen for a second look.
                life.process.send_signal(signal.SIGSTOP)
                await asyncio.sleep(0.02)
                if not (await self._is_about_to_connect() and await self._trap.reach(AFTER_TAP)):
                    life.process.send_signal(signal.SIGCONT)
            await asyncio.sleep(0.01 if self._trap.step == AFTER_TAP else 0.02)

    async def _is_about_to_connect(self):
        return await self._db.read(_has_approved_send) and self._smtp.is_idle

    def _read(self):
        for person in self._people:
            person.read()

    def _note_taken(self, envelope):
        [person] = [one for one in self._people if one.mailbox.username == envelope.mail_from]
        person.note_taken(envelope.content.decode())

    async def _finish(self, patience):
        life = await self._serving(await self._spawn(forked=False))
        give_up, calm_looks = time.monotonic() + patience, 0
        while calm_looks < 4 and time.monotonic() < give_up:
            await asyncio.sleep(0.5)
            self._read()
            calm_looks = 0 if await self._problems() else calm_looks + 1
        assert await life.terminate() == 0, "the last process did not stop cleanly"
        self._read()
        return await self._problems()

    async def _problems(self):
        queues = (await self._db.read(totals.read)).queues
        found = [f"stuck: {q.waiting} rows in {name}" for name, q in queues.items() if q.waiting]
        await asyncio.to_thread(self._look_at_servers)
        for person in self._people:
            found += [f"stuck: a tap of {person.name}" for tap in person.taps if not tap.acked]
            found += self._problems_of(person)
        return found


class ActionRun(AimedRun):
    def __init__(self, tidings, dovecot, seed, people_per_channel=2):
        super().__init__(tidings, dovecot, seed)
        accounts = self._accounts(people_per_channel)
        self._people = [Correspondent(*one, dovecot, self._now) for one in accounts]

    async def _set_out(self):
        await self._connect("source:email")

    async def _live_and_die(self):
        (step, deed), passes = self._next_of(AIMS), self._random.randint(0, 1)
        if self._kills.total() % 2:
            person = self._random.choice(self._people)
            deadline = self._now() + timedelta(seconds=SECONDS_DOWN) + EXPECTED_WITHIN
            person.command(person.expectations.add(next(self._numbers), deadline))
        passes *= deed == "send" and step != AFTER_TAP
        await self._aim_at(step, passes, partial(self._begin, deed))

    def _begin(self, wanted):
        draw = self._weather.random
        if ready := [person for person in self._people if person.alerts]:
            [deed] = draw.choices([*DEEDS, wanted], [*DEEDS.values(), 12])
            self._deeds[deed] += 1
            draw.choice(ready).do(deed, asks_model=draw.random() < 0.4)

    async def _stock_up(self):
        """In batches, since each mailbox with news costs a life a child process."""
        for person in self._people:
            if person.unused_mails < MAILS_IN_STOCK // 2:
                while person.unused_mails < MAILS_IN_STOCK:
                    await asyncio.to_thread(person.get_mail, next(self._numbers))

    async def _finish(self, patience):
        self._ahead += SECONDS_DOWN + EXPECTED_WITHIN.seconds  # Past every deadline.
        self._set_clock(self._ahead)
        return await super()._finish(patience)

    def _look_at_servers(self):
        for person in self._people:
            person.look_in_mailbox()

    def _problems_of(self, person):
        found = [one for matter in person.matters.values() for one in matters.problems(matter)]
        return [*found, *person.expectations.problems(person.seen, self._now())]

    def _outcome(self, problems):
        kept = {tag: one for person in self._people for tag, one in person.matters.items()}
        approvals = [approval for matter in kept.values() for approval in matter.approvals]
        results = {
            "taps": sum(len(person.taps) for person in self._people),
            "approvals": len(approvals),
            "taps on Send again": sum(one.label == "Send again" for one in approvals),
            "mails taken by the SMTP server": sum(len(one.taken) for one in approvals),
        }
        expected = (one.expectations.figures(one.seen) for one in self._people)
        figures = {
            "Kills": self._kills,
            "Deeds": self._deeds,
            "Faults": self._weather.faults,
            "Endings": Counter(one.strip(" “:.") for m in kept.values() for one in m.endings),
            "Results": sum(expected, Counter(results)),
        }
        return Outcome(self._seed, kept, problems, figures)


def _has_approved_send(tx):
    """Only for aiming. No check reads the table."""
    return any(one.state == State.APPROVED and one.reaches_others for one in all_of(tx, Action))
