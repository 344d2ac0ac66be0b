"""The third fault run: every kill is aimed at a step of answering an invitation."""

import re
from collections import Counter
from datetime import timedelta

from tests.actions.calendars import DANA
from tests.chaos import invitations, mail_servers
from tests.chaos.action_run import AimedRun
from tests.chaos.correspondents import Reader
from tests.chaos.invitations import Invitation
from tests.chaos.mail_servers import ANSWERING, CalDavRelay, after, before
from tests.chaos.matters import NOT_DONE, SENT, UNKNOWN
from tests.chaos.run import Outcome
from tests.servers import Radicale, _running
from tests.sources.samples import calendar, event

AIMS = [
    *[before(ANSWERING), after(ANSWERING)] * 2,
    mail_servers.BEFORE_DATA,
    mail_servers.AFTER_DATA,
]
TITLE = re.compile(r"\bmeeting-\d+\b")
TAPS = [["Send"], ["Send", "Send"], ["Send"], ["Cancel", "Send"], ["Send"]]
"""What is pressed on the preview, chosen by the invitation's number."""

IN_STOCK = 6


class Invitee(Reader):
    def __init__(self, service, id, dovecot):
        super().__init__(service, id, dovecot)
        self.invitations, self._begun, self._previews = {}, 0, 0

    @property
    def unused(self):
        return len(self.invitations) - self._begun

    @property
    def is_waiting(self):
        unsent = (one.approved and not one.told_sent for one in self.invitations.values())
        return self._previews < self._begun or any(unsent)

    def accept_next(self):
        self._begun += 1
        self.press(self.alerts.pop(0), ["Accept"])

    def note_taken(self, content):
        self.invitations[TITLE.search(content)[0]].replies_taken += 1

    def _deal_with(self, message, text):
        if not (title := TITLE.search(text)):
            return
        one = self.invitations[title[0]]
        if "Accept" in message.commands:
            self.alerts.append(message)
        elif text.startswith((NOT_DONE, UNKNOWN)):
            one.taps_to_mail_again += text.startswith(UNKNOWN) and "Answer “" not in text
            self.press(message, [*message.commands][:1])
        elif "Send" in message.commands:
            labels = TAPS[int(one.tag.removeprefix("meeting-")) % len(TAPS)]
            one.approved = labels[0] == "Send"
            self._previews += 1
            self.press(message, labels)
        else:
            one.told_answered += text.startswith("Your calendar has your answer")
            one.told_sent += text.startswith(SENT)


class CalendarRun(AimedRun):
    """Radicale tells nobody, so each answer is a write to the calendar and then a mail."""

    def __init__(self, tidings, dovecot, seed):
        super().__init__(tidings, dovecot, seed)
        (folder := tidings.folder / "radicale").mkdir()
        self._radicale = Radicale(folder)
        self._caldav = CalDavRelay(self._radicale, self._trap)
        self._servers.append(self._caldav)
        self._person = Invitee(*self._accounts(1)[seed % 2], dovecot)
        self._people = [self._person]

    async def play(self, *arguments, **options):
        with _running(self._radicale):
            return await super().play(*arguments, **options)

    async def _set_out(self):
        self._radicale.make_calendar("work")
        await self._connect("source:calendar")
        add = "sources", "add", "caldav", f"http://{self._caldav.address}/", "--security", "plain"
        login = "--user", self._person.name, "--username", Radicale.username
        await self._tidings.cli(*add, "--write", *login, stdin=Radicale.password)

    async def _live_and_die(self):
        await self._aim_at(self._next_of(AIMS), 0, self._begin)

    def _begin(self):
        """One at a time, since each step starts a child process that imports the CalDAV library."""
        person = self._person
        if person.alerts and not person.is_waiting:
            self._deeds["accept"] += 1
            person.accept_next()

    async def _stock_up(self):
        person = self._person
        if person.unused > IN_STOCK // 2:
            return
        while person.unused < IN_STOCK:
            number = next(self._numbers)
            tag, start = f"meeting-{number}", self._now() + timedelta(days=9, hours=number)
            person.invitations[tag] = Invitation(tag)
            guest = f"ATTENDEE;PARTSTAT=NEEDS-ACTION:mailto:{person.mailbox.username}"
            lines = f"DTSTART:{start:%Y%m%dT%H0000Z}", f"ORGANIZER:mailto:{DANA}", guest
            self._radicale.put("work", tag, calendar(event(tag, tag, *lines, "DURATION:PT30M")))
        person.command("heartbeat trigger")

    def _look_at_servers(self):
        for tag, one in self._person.invitations.items():
            stored = self._radicale.get("work", tag)
            one.stored_answer = re.search(r"PARTSTAT=([\w-]+)", stored)[1]

    def _problems_of(self, person):
        return [found for one in person.invitations.values() for found in invitations.problems(one)]

    def _outcome(self, problems):
        kept = self._person.invitations
        results = {
            "invitations accepted": sum(one.approved for one in kept.values()),
            "taps to mail again": sum(one.taps_to_mail_again for one in kept.values()),
            "replies taken by the SMTP server": sum(one.replies_taken for one in kept.values()),
        }
        figures = {"Kills": self._kills, "Faults": self._weather.faults}
        return Outcome(self._seed, kept, problems, figures | {"Results": Counter(results)})
