"""Which parts of a file's outline are tasks, and which are guidance."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from bot.heartbeat.tasks import wording
from bot.heartbeat.tasks.caching import cached_by_line
from bot.heartbeat.tasks.lines import on_line, read_lines
from bot.heartbeat.tasks.marks import TIME_FIELDS, Marks, take_tags, with_setting, with_title
from bot.heartbeat.tasks.meaning import Meaning, as_guidance, understand
from bot.heartbeat.tasks.outline import Node, outline
from bot.heartbeat.tasks.quiet import quiet_hours_in
from bot.heartbeat.tasks.rule import EMPTY_FIELD, TYPED_FIELD, read_rule
from bot.heartbeat.tasks.sentences import STOPS, form_of
from bot.heartbeat.tasks.timing import Timing, time_in_task, time_in_title
from bot.schedule.quiet import QuietHours
from bot.schedule.vocabulary import fold
from bot.text.i18n import N_
from bot.text.words import word_set

FILES_CACHED = 16
LONGEST_TITLE = 200
TASK_COLUMNS = word_set("""
    task tasks check checks watch what action prompt job todo reminder
    任务 内容 事项 检查项 タスク""")


@lru_cache(FILES_CACHED)
def read_file(text: str) -> "Reader":
    reader = Reader()
    for node in outline(read_lines(text, reader.warnings)):
        reader.visit(node, _Section())
    return reader


@dataclass(frozen=True)
class _Section:
    """What a line inherits from the headings and labels above it."""

    title: str = ""
    role: wording.Role | None = None
    marks: Marks = field(default_factory=Marks)


class Reader:
    """Collects what a file says, none of which depends on the moment."""

    def __init__(self) -> None:
        self.lines: list[tuple[Meaning, str]] = []
        """Tasks and guidance, each with the title above it."""

        self.warnings: list[str] = []
        self.leaves: dict[int, bool] = {}
        """The number of each line that stands alone, even an idle one, and whether it is active."""

    def visit(self, node: Node, section: _Section) -> None:
        if node.kind == "literal":
            self._add_task(node.text, section.marks, node, "")
        elif node.kind == "record":
            self._record(node, section)
        elif node.kind == "heading" or _spoken(node.children):
            self._parent(node, section)
        else:
            self._leaf(node, section)

    def _leaf(self, node: Node, section: _Section) -> None:
        text, marks = take_tags(node.text, section.marks)
        has_words = any(map(str.isalnum, text))
        if node.kind == "item" or (has_words and node.kind != "code"):
            self.leaves[node.first] = marks.active
        if not has_words or wording.PLACEHOLDER.fullmatch(fold(text)):
            return
        if _is_task(text, node.kind, marks, section.role):
            self._add_leaf_task(text, marks, node, section.title)
        elif marks.active and _is_empty_label(text):
            if node.kind == "item" or EMPTY_FIELD.search(text):
                self._warn(node, N_("nothing follows “{words}”, so it does nothing.", words=text))
        elif marks.active:
            self._add_guidance(text, section, node)
            timing, request = time_in_task(text)
            if section.role == "guidance" and timing and wording.asks(request):
                self._warn(
                    node,
                    N_(
                        "this is guidance, not a task, as it is under “{title}”.",
                        title=section.title,
                    ),
                )

    def _add_leaf_task(self, text: str, marks: Marks, node: Node, title: str) -> None:
        meaning = understand(text, marks)
        for later in filter(wording.is_conduct, wording.sentences(text)[1:]):
            if hours := self._quiet_hours(later, "", node):
                hint = "" if meaning.hint in later else meaning.hint
                meaning = replace(meaning, task=replace(meaning.task, quiet_hours=hours), hint=hint)
        if meaning.task.kind == "rule" and marks.active and wording.FORBIDS.match(fold(title)):
            self._warn(
                node, N_("this filter alerts you, although it is under “{title}”.", title=title)
            )
        self._add(meaning, node, title)

    def _parent(self, node: Node, outer: _Section) -> None:
        title, marks = take_tags(node.text, outer.marks)
        title = title.rstrip(":： ")
        children = []
        for child in _spoken(node.children):
            labelled = None if child.children else wording.LABELLED.fullmatch(child.text)
            if labelled and (changed := with_setting(labelled[1], labelled[2], marks)):
                marks = changed
            else:
                children.append(child)
        timing, subject = _time_and_subject(node, title)
        role = _role(node, subject, outer.role, scheduled=timing is not None)
        if role == "inactive":
            marks = replace(marks, active=False)
        if wording.role_of(subject) != "guidance":  # "Quiet hours (from 22:00)" schedules nothing.
            marks = with_title(title, marks).timed(timing)
        section = _Section(title[:LONGEST_TITLE], role, marks)
        if _is_one_task(node, subject, children, section):
            self._add_whole(node, title, children, section)
            return
        if role == "guidance" and node.kind != "heading" and not wording.role_of(subject):
            self._add_guidance(title, outer, node)
        elif role == "guidance" and self._quiet_hours(title, "", node):
            self._add_guidance(title, _Section(), node)
        for child in children:
            self.visit(child, section)

    def _add_whole(self, node: Node, title: str, children: list[Node], section: _Section) -> None:
        """One task from a title and everything under it."""
        marks, details = section.marks, []
        for child in children:
            if node.kind == "heading" and not child.number and wording.is_conduct(child.text):
                self._add_guidance(f"{section.title}: {child.text}", _Section(), child)
            else:
                details.append(child)
        if details and details[0].kind == "paragraph":
            marks = marks.timed(time_in_task(details[0].text)[0])
        text = f"{title}: {_joined(details)}" if details else title
        self._add_task(text, marks, node, "")

    def _record(self, node: Node, section: _Section) -> None:
        marks, cells = section.marks, []
        for name, value in node.fields:
            if changed := with_setting(name, value, marks):
                marks = changed
            elif any(map(str.isalpha, value)) or (name.lower() in TIME_FIELDS and value.strip("-")):
                cells.append(value)
                if name.lower() in TIME_FIELDS - {"when"} and marks.active:
                    self._warn(node, N_("“{words}” could not be read as a schedule.", words=value))
        text, tagged = take_tags(": ".join(cells), marks)
        names = {word for name, _ in node.fields for word in wording.words_of(name)}
        meant = names & TASK_COLUMNS or marks != section.marks or wording.asks_anywhere(text)
        if text and meant and section.role != "guidance":
            self._add_task(text, tagged, node, section.title)
        elif text:
            self._add_guidance(": ".join(value for _, value in node.fields), section, node)

    def _add_task(self, text: str, marks: Marks, node: Node, title: str) -> None:
        if text:
            self._add(understand(text, marks), node, title)

    def _add(self, meaning: Meaning, node: Node, title: str) -> None:
        task = replace(meaning.task, first_line=node.first, last_line=node.last)
        self.lines.append((replace(meaning, task=task), title))

    def _add_guidance(self, text: str, section: _Section, node: Node) -> None:
        hours = self._quiet_hours(text, section.title, node)
        # Without its heading, a line under "Never" would say the opposite.
        needs_title = section.role == "guidance" and not wording.is_conduct(text)
        shown = f"{section.title}: {text}" if needs_title else text
        meaning = as_guidance(shown, text, section.role == "guidance", hours is not None)
        own_line = replace(node, last=node.children[0].first - 1) if node.children else node
        self._add(
            replace(meaning, task=replace(meaning.task, quiet_hours=hours)), own_line, section.title
        )

    def _quiet_hours(self, text: str, title: str, node: Node) -> QuietHours | None:
        try:
            return quiet_hours_in(text, title)
        except ValueError as error:
            self._warn(node, N_("these quiet hours are not used. {cause}", cause=error))
            return None

    def _warn(self, node: Node, warning: str) -> None:
        self.warnings.append(on_line(node.first, warning))


def _time_and_subject(node: Node, title: str) -> tuple[Timing | None, str]:
    """A title that asks for something is read as a task, where "Monday" may be its subject."""
    timing, subject = time_in_title(node.text if node.kind == "paragraph" else title)
    asks = wording.asks(title) if node.kind == "heading" else wording.asks_anywhere(title)
    return time_in_task(title) if asks and not wording.is_generic(subject) else (timing, subject)


def _role(
    node: Node, subject: str, outer: wording.Role | None, scheduled: bool
) -> wording.Role | None:
    own = wording.role_of(subject)
    if node.kind != "heading" and own != "inactive":
        if outer == "guidance" or (wording.is_conduct(subject) and not scheduled):
            return "guidance"
        if node.kind == "paragraph" and wording.EXAMPLE.search(fold(subject)):
            return "guidance"
    if own is None and scheduled:
        return "tasks"
    return own or outer


@cached_by_line
def _is_task(text: str, node_kind: str, marks: Marks, role: wording.Role | None) -> bool:
    if node_kind == "note" or _is_empty_label(text):
        return False
    if form := form_of(text):
        return form.kind == "pause" or (form.kind != "mute" and role != "guidance")
    if STOPS.match(fold(text)):
        return False
    timing, request = time_in_task(text)
    if read_rule(request) and (TYPED_FIELD.search(text) or role != "guidance"):
        return True
    if role == "guidance":
        return False
    asks = wording.asks_anywhere(request)
    if wording.is_conduct(request if timing and asks else text) or _gives_quiet_hours(text):
        return asks and len(wording.sentences(text)) > 1
    if wording.is_generic(request) and not (timing and wording.REMINDS.search(fold(text))):
        return node_kind == "item" and marks.tagged
    if asks or marks.tagged:
        return True
    if wording.STATEMENT.match(fold(text)) and role != "tasks":
        return False
    if node_kind == "paragraph" or role == "mixed":
        starts_with_time = timing is not None and text.startswith(timing.words)
        return starts_with_time or (marks.timing is not None and marks.timing.firm)
    return True


def _is_one_task(node: Node, subject: str, children: list[Node], section: _Section) -> bool:
    """Whether the lines under a title are details of one task, and not tasks of their own."""
    if section.role == "guidance" or wording.role_of(subject) == "inactive":
        return False
    generic = wording.is_generic(subject)
    if not children:
        return not generic and bool(_spoken(node.children))  # A title, then only settings.
    if any(child.kind in ("heading", "record", "literal") for child in children):
        return False
    if _are_steps(node, subject, children, section):
        return True
    if generic or all(wording.is_conduct(child.text) for child in children):
        return not generic and wording.asks_anywhere(subject)
    if node.kind == "item" and wording.asks_anywhere(subject):
        return True
    under_lead_ins = (item for one in children if one.kind == "paragraph" for item in one.children)
    listed = [child for child in (*children, *under_lead_ins) if child.kind == "item"]
    if any(map(_stands_alone, listed)):
        return False
    requests = sum(wording.asks_anywhere(child.text) for child in children)
    has_settings = len(children) < len(_spoken(node.children))
    if wording.asks(subject) or has_settings:
        return node.kind != "heading" or node.level > 1
    if node.kind == "item":
        return requests < len(children) and not node.text.endswith((":", "："))
    # A briefing and its ingredients.
    return section.marks.timing is not None and not requests and subject != section.title


def _are_steps(node: Node, subject: str, children: list[Node], section: _Section) -> bool:
    lead_ins = [child for child in children if child.kind == "paragraph"]
    items = [child for child in children if child.kind == "item"]
    items += [item for lead_in in lead_ins for item in lead_in.children if item.kind == "item"]
    if len(items) < 2 or not all(item.number for item in items):
        return False
    is_file_title = node.kind == "heading" and node.level == 1
    if is_file_title and lead_ins:
        return False
    if any(wording.STEPS.search(fold(text)) for text in (subject, *(p.text for p in lead_ins))):
        return True
    if all(map(_stands_alone, items)) or any(time_in_task(item.text)[0] for item in items):
        return False
    if any(wording.REFERS_BACK.search(fold(item.text)) for item in items[1:]):
        return not is_file_title or not any(map(_stands_alone, items))
    if is_file_title or _stands_alone(items[0]):
        return False
    return section.marks.timing is not None or not wording.is_generic(subject)


def _stands_alone(node: Node) -> bool:
    text, marks = take_tags(node.text, Marks())
    timing, request = time_in_task(text)
    watches = wording.asks_anywhere(request) and wording.WATCHES.match(fold(request))
    is_step = fold(request).startswith("if ")
    is_whole = marks.tagged or timing or read_rule(request) or form_of(text)
    return bool(is_whole or (watches and not is_step))


def _gives_quiet_hours(text: str) -> bool:
    try:
        return not wording.asks(text) and quiet_hours_in(text, "") is not None
    except ValueError:
        return True


def _is_empty_label(text: str) -> bool:
    return text.endswith((":", "："))


def _spoken(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if node.kind != "code" and (node.kind != "item" or node.text)]


def _joined(nodes: list[Node]) -> str:
    pieces = []
    for node in _spoken(nodes):
        text = f"{node.number}. {node.text}" if node.number else node.text
        if below := _joined(node.children):
            text = f"{text.rstrip(':：')}: {below}"
        pieces.append(text)
    return "; ".join(piece.rstrip(".") for piece in pieces)
