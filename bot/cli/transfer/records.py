"""The export format, and the bundle that every kind of import is read into."""

from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from bot.agent.rounds import Round
from bot.heartbeat.tasks.forms import Form
from bot.schedule import pause
from bot.schedule.quiet import QuietHours
from bot.schedule.schedule import load
from bot.schedule.zones import find_zone
from bot.settings import values
from bot.sources.readers.mail_facts import Bulk, Invitation
from bot.text.storable import storable
from storage.stores.actions import NOT_BEGUN, UNDER_WAY, State
from storage.stores.history import Kind

FORMAT = 3
MANIFEST = "export.json"
FILES = "files"


def _schedule(stored: str) -> str:
    load(stored)
    return stored


def _pause(stored: str) -> str:
    try:
        pause.load(stored)
    except TypeError:
        raise ValueError("is not a pause") from None
    return stored


def _form(stored: dict[str, str]) -> dict[str, str]:
    """One that cannot be rebuilt would fail every later reading of the tasks."""
    return asdict(TypeAdapter(Form).validate_python(stored)) if stored else {}


def _round(stored: dict[str, Any]) -> dict[str, Any]:
    """One that cannot be rebuilt would fail every later turn."""
    try:
        Round.load(stored)
    except (LookupError, TypeError):
        raise ValueError("is not a round of tool calls") from None
    return stored


def _zone(name: str) -> str:
    if zone := find_zone(name):
        return zone
    raise ValueError("is not a time zone")


def _quiet(stored: str) -> str:
    return stored if stored == "off" else str(QuietHours.parse(stored))


def _ended(state: State) -> State:
    """A record only: nothing in an export is ever carried out."""
    if state in (State.APPROVED, State.ATTEMPTED):
        return State.UNKNOWN
    return State.CANCELLED if state in NOT_BEGUN else State.DONE if state in UNDER_WAY else state


Text = Annotated[str, AfterValidator(storable)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Record(BaseModel):
    """A key that we do not know is an error, since it may be a misspelling of one that we do."""

    model_config = ConfigDict(extra="forbid", frozen=True, from_attributes=True)


class Message(Record):
    seq: Count
    turn: Count
    kind: Kind
    text: Text
    member: Text | None = None
    rounds: list[Annotated[dict[str, Any], AfterValidator(_round)]]
    tainted: bool
    created_at: AwareDatetime


class Summary(Record):
    first_seq: Count
    first_at: AwareDatetime
    last_at: AwareDatetime
    text: Text
    stand_in: bool


class Version(Record):
    name: Literal["SOUL.md", "MEMORY.md", "HEARTBEAT.md"]
    text: Text
    cause: Text
    created_at: AwareDatetime


class Mail(Record):
    """As `storage.stores.mails.Mail` has it."""

    message: Text
    parent: Text | None
    fingerprint: Text | None
    arrived_at: AwareDatetime | None
    to_count: Annotated[int, Field(ge=0, lt=2**31)] | None
    sent: bool | None
    bulk: Annotated[str, AfterValidator(lambda kind: Bulk(kind).value)]
    quoted: Text
    invitation: Annotated[str, AfterValidator(lambda text: text and str(Invitation.parse(text)))]
    offer: Text = ""
    folder: Text | None
    flags: Text | None


class Item(Record):
    id: Text
    source_kind: Text
    source_id: Text
    text: Text
    timestamp: AwareDatetime | None
    title: Text = ""
    author: Text = ""
    recipients: tuple[Text, ...] = ()
    thread: Text | None = None
    rules: Text = ""
    """When a calendar item takes place, as iCalendar."""

    mail: Mail | None = None


class AboutItem(Record):
    item: tuple[Text, Text, Text]
    """The `source_kind`, `source_id` and `id` of an item of the same export."""


class Judgment(AboutItem):
    at: AwareDatetime
    reason: Text
    wanted: bool | None
    is_explicit: bool


class Deadline(AboutItem):
    task: Text
    """The key of the task that found it."""

    text: Text
    ends_at: AwareDatetime
    all_day: bool
    due_at: AwareDatetime | None


class Told(Record):
    key: Annotated[Text, Field(max_length=300)]
    starts_at: AwareDatetime


class Task(Record):
    """Where a line of HEARTBEAT.md stands. "By Thursday" must stay the Thursday that was meant."""

    key: Text
    text: Text
    kind: Text
    plan: Text
    schedule: Annotated[str, AfterValidator(_schedule)] | None
    pause: Annotated[str, AfterValidator(_pause)] | None
    due_at: AwareDatetime | None
    since: AwareDatetime | None
    outcome: Text
    finished: bool
    reads_sent: bool


class TaskForm(Record):
    key: Text
    line: Text
    form: Annotated[dict[str, Text], AfterValidator(_form)]


class Tick(Record):
    tick_at: AwareDatetime
    decision: str
    reason: str
    actions: list[dict[str, Any]]
    usd: float


class Unanswered(Record):
    text: str
    member_name: str | None
    enclosures: list[dict[str, Any]]
    received_at: AwareDatetime


class Reminder(Record):
    text: Text
    schedule: Annotated[str, AfterValidator(_schedule)]
    due_at: AwareDatetime
    channel: Text
    chat_id: Text
    thread: Text | None
    paused: bool = False


class Alert(Record):
    text: Text
    origin: Text
    task: Text
    evidence: Text
    priority: Text
    feedback: Text | None
    created_at: AwareDatetime


class Action(Record):
    state: Annotated[State, AfterValidator(_ended)]
    content: dict[str, Any]
    summary: Text
    reaches_others: bool
    created_at: AwareDatetime
    approved_at: AwareDatetime | None
    approved_by: Text | None
    ended_at: AwareDatetime | None
    outcome: Text


class Spend(Record):
    day: date
    purpose: Text
    model: Text
    background: bool
    calls: Count
    input_tokens: Count
    output_tokens: Count
    cached_tokens: Count
    charged_usd: Dollars
    estimated_usd: Dollars


class Profile(Record):
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    language: Annotated[str, AfterValidator(values.language)] | None = None
    quiet: Annotated[str, AfterValidator(_quiet)] | None = None
    watermark: Count = 0
    """Messages up to this seq had left the prompt."""

    wake_for_high: bool = False
    addresses: list[Text] = []
    disowned_addresses: list[Text] = []
    allowed_sites: list[Text] = []
    finished_tasks: list[Text] = Field(default=[], exclude=True)
    """Only in exports before format 3, which has them among its tasks."""


class Manifest(Record):
    format: int
    user: str
    exported_at: AwareDatetime
    accounts: list[str]
    sources: list[str]
    profile: Profile
    counts: dict[str, int]


KINDS: dict[str, type[Record]] = {
    "history": Message,
    "summaries": Summary,
    "versions": Version,
    "memory": Item,
    "reminders": Reminder,
    "alerts": Alert,
    "actions": Action,
    "spend": Spend,
    "tasks": Task,
    "task_forms": TaskForm,
    "judgments": Judgment,
    "deadlines": Deadline,
    "dealt_with": AboutItem,
    "announced": Told,
}
"""Each is a file of JSON Lines in an export, and a list in a bundle."""

FIRST_KINDS = ("history", "summaries", "versions", "memory", "reminders", "alerts", "spend")
"""An export of an earlier format may have only these."""

FOR_READING: dict[str, type[Record]] = {"ticks": Tick, "unanswered": Unanswered}
"""These are files too, which an import leaves alone."""


@dataclass
class Bundle:
    origin: str
    is_export: bool = False
    profile: Profile = field(default_factory=Profile)
    documents: dict[str, str] = field(default_factory=dict)
    history: list[Message] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    versions: list[Version] = field(default_factory=list)
    memory: list[Item] = field(default_factory=list)
    reminders: list[Reminder] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    spend: list[Spend] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    task_forms: list[TaskForm] = field(default_factory=list)
    judgments: list[Judgment] = field(default_factory=list)
    deadlines: list[Deadline] = field(default_factory=list)
    dealt_with: list[AboutItem] = field(default_factory=list)
    announced: list[Told] = field(default_factory=list)
    files: dict[Path, Path] = field(default_factory=dict)
    """Where each lies now, by its path within the user's folder."""

    skipped: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """What should have been read, and could not be."""
