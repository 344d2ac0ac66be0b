"""An IMAP connection that may change the mailbox. It blocks, and it deletes no mail."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from bot.sources.kinds.imap_folders import Listed, is_rubbish, special_folder
from bot.sources.kinds.mailbox import Envelope, FolderRefused, Mailbox
from bot.sources.writing.connection import NotDone
from bot.text.i18n import N_
from storage.stores.mails import INBOX

ARCHIVE = "Archive"
FILING_THEIR_OWN = re.compile(rb"Gimap|Microsoft Exchange|Proton")
"""Greetings of the servers that put a copy of whatever is sent in Sent."""


@dataclass(frozen=True)
class MailLocator:
    """How to know a mail again, wherever it has moved since the last poll."""

    message_id: str
    """Empty if it has none that can be searched for."""

    arrived_at: datetime | None
    copies: tuple[tuple[str, int], ...] = ()
    """The mailboxes and UIDs where it was last seen."""


@dataclass(frozen=True)
class Found:
    mailbox: str
    envelope: Envelope


class WritableMailbox(Mailbox):
    @property
    def files_sent_mail(self) -> bool:
        return bool(FILING_THEIR_OWN.search(self._box.client.welcome))

    @property
    def has_labels(self) -> bool:
        """As Gmail does, in place of folders."""
        return self.inbox != "INBOX"

    def find(self, locator: MailLocator, *only: str) -> Found | None:
        """In the inbox by preference. Its folder stays open."""
        seen_in = [mailbox for mailbox, _ in locator.copies]
        for mailbox in only or dict.fromkeys([self.inbox, *seen_in, *self.folders]):
            try:
                self.examine(mailbox)
            except FolderRefused:
                continue
            for envelope in self._candidates(locator, mailbox):
                if locator.arrived_at in (None, envelope.arrived_at):
                    return Found(mailbox, envelope)
        return None

    def special(self, role: str, *, create: bool = False) -> str | None:
        """The folder for a role of RFC 6154, such as "Sent"."""
        if found := special_folder(self.listed, role):
            return found.name
        if not create:
            return None
        others = [one for one in self.listed if one.name.upper() != "INBOX"]
        is_nested = others and all(one.name.startswith(f"INBOX{one.delimiter}") for one in others)
        name = f"INBOX{others[0].delimiter}{role}" if is_nested else role
        self._command("CREATE", _encoded(name))
        self.listed.append(Listed(name, None, frozenset({f"\\{role.lower()}"})))
        return name

    def destination(self, wanted: str) -> str:
        """The server's name for a folder that a person has named."""
        if wanted.casefold() == INBOX.casefold():
            return "INBOX"
        if wanted.casefold() == ARCHIVE.casefold():
            return self.inbox if self.has_labels else str(self.special(ARCHIVE, create=True))
        usable = [one for one in self.listed if "\\noselect" not in one.flags]
        named = [one for one in usable if wanted in (one.name, "/".join(one.path))]
        named = named or [one for one in usable if one.path[-1].casefold() == wanted.casefold()]
        if len(named) != 1:
            raise NotDone(
                N_("There is no folder of that name, or there are several: give its path.")
            )
        if is_rubbish(named[0], self.listed):
            raise NotDone(N_("I delete no mail, so I move none to Trash or Junk."))
        return named[0].name

    def is_in(self, found: Found, mailbox: str) -> bool:
        if not self.has_labels:
            return found.mailbox == mailbox
        labels = found.envelope.labels
        return "\\Inbox" not in labels if mailbox == self.inbox else _label(mailbox) in labels

    def origin_of(self, found: Found) -> str:
        if not self.has_labels:
            return found.mailbox
        return "INBOX" if "\\Inbox" in found.envelope.labels else self.inbox

    def move(self, found: Found, mailbox: str, leaving: str = "INBOX") -> None:
        """On Gmail the mail gains a label, and loses that of `leaving`."""
        uid = self._open(found)
        if self.has_labels and found.mailbox == self.inbox:
            for change, name in (("+", mailbox), ("-", leaving)):
                if name != self.inbox and (change == "+" or name != mailbox):
                    labels = b"(%s)" % _encoded(_label(name))
                    self._command("UID", "STORE", uid, f"{change}X-GM-LABELS", labels)
        elif "MOVE" in self.capabilities:
            self._command("UID", "MOVE", uid, _encoded(mailbox))
        else:
            self._command("UID", "COPY", uid, _encoded(mailbox))
            self._command("UID", "STORE", uid, "+FLAGS.SILENT", "(\\Deleted)")
            # A plain EXPUNGE would also remove whatever else is marked as deleted.
            if "UIDPLUS" in self.capabilities:
                self._command("UID", "EXPUNGE", uid)

    def set_flag(self, found: Found, flag: str, *, on: bool = True) -> None:
        change = "+FLAGS.SILENT" if on else "-FLAGS.SILENT"
        self._command("UID", "STORE", self._open(found), change, f"(\\{flag})")

    def append(self, mailbox: str, data: bytes, flags: str) -> None:
        _check(*self._box.client.append(_encoded(mailbox), flags, None, data))

    def _candidates(self, locator: MailLocator, mailbox: str) -> Iterator[Envelope]:
        """The copy that we know comes first, since several mails may share an id."""
        known = [uid for there, uid in locator.copies if there == mailbox]
        uids = known
        if re.fullmatch(r"[!#-\[\]-~]+", locator.message_id):
            # Some mails lack the brackets. A UID is the last resort, as a folder may be renumbered.
            for text in (f"<{locator.message_id}>", locator.message_id):
                if uids := self._search(f'UNDELETED HEADER Message-ID "{text}"'):
                    break
            uids = sorted(uids, key=lambda uid: uid not in known) or known
        yield from (one for one in self.envelopes(uids[:50]) if one.state or one.uid not in known)

    def _open(self, found: Found) -> str:
        _check(*self._box.client.select(_encoded(found.mailbox)))
        return str(found.envelope.uid)

    def _command(self, *words: str | bytes) -> None:
        client = self._box.client
        _check(*(client.uid(*words[1:]) if words[0] == "UID" else client.xatom(*words)))


def _check(status: str, lines: list[bytes | None]) -> None:
    if status == "OK":
        return
    if re.search(rb"(?i)quota|full", b" ".join(filter(None, lines))):
        raise NotDone(N_("Your mailbox is full: make room in it."))
    raise NotDone(N_("The mail server refused the change."))


def _encoded(mailbox: str) -> bytes:
    from imap_tools.utils import encode_folder

    return encode_folder(mailbox)


def _label(mailbox: str) -> str:
    return "\\Inbox" if mailbox == "INBOX" else mailbox
