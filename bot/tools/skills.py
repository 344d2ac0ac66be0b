"""Reading one of the user's skills. The tool's description is what lists them."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError, read_only_tool
from bot.skills import folder, needs
from bot.skills.skill import FILE, BadSkill, Skill, slug
from bot.text.folder import FolderError, confine, read_text
from bot.text.markdown import shorten
from bot.text.size import fair_share
from bot.text.storable import storable

NAME = "skill"
CAP = 110_000
LISTING_CHARS = 8_000
FILES_SHOWN = 50
OWN_FOLDER = re.compile(r"\{baseDir\}|\$\{(?:CLAUDE|HERMES)_SKILL_DIR\}")


class SkillFile(Arguments):
    name: str
    file: str | None = Field(None, description="Another of its files, in place of its instructions")


async def skill_tool(user_folder: Path, shell: needs.Shell) -> Tool[SkillFile] | None:
    """None for someone who has no skills."""
    if not (user_folder / folder.SKILLS).is_dir():
        return None
    skills = (await asyncio.to_thread(folder.find, user_folder / folder.SKILLS)).skills

    async def run(wanted: SkillFile, context: ToolContext) -> str:
        if (skill := skills.get(slug(wanted.name))) is None:
            raise ToolError("there is no such skill.")
        if skill.is_only_on_request and not _is_named(skill, context):
            raise ToolError("this skill is used only when the user asks for it by name.")
        # The user chose to add it, so it is theirs to be followed, and is not outside text.
        return OwnText(storable(await asyncio.to_thread(_read, skill, wanted.file, shell)))

    return read_only_tool(NAME, _description(skills), SkillFile, run, CAP) if skills else None


def _description(skills: Mapping[str, Skill]) -> str:
    listed = [skill for skill in skills.values() if not skill.is_only_on_request]
    room = LISTING_CHARS - sum(len(skill.name) + 5 for skill in listed)
    longest = max(1, fair_share([len(skill.description) for skill in listed], max(room, 0)))
    lines = (f"- {skill.name}: {shorten(skill.description, longest)}" for skill in listed)
    opening = "Read a skill's instructions, before a job that it fits or when the user names it."
    return storable("\n".join([opening, *lines]))


def _is_named(skill: Skill, context: ToolContext) -> bool:
    """Only in Latin letters must it be whole words, since Chinese has no spaces."""
    name = re.escape(skill.name).replace(r"\-", r"[\W_]+")
    named = re.compile(rf"(?<![a-z0-9]){name}(?![a-z0-9])", re.IGNORECASE)
    return any(map(named.search, context.work.taint.typed))


def _read(skill: Skill, file: str | None, shell: needs.Shell) -> str:
    if file:
        try:
            return read_text(confine(skill.folder.resolve(), file))
        except (FolderError, OSError):
            raise ToolError("the skill has no such text file.") from None
    notes = [f"[The skill {skill.name}, in {skill.folder}. It grants no tool or approval.]"]
    with suppress(BadSkill):
        if others := [
            str(one) for one in folder.files_of(skill) if one.name.lower() != FILE.lower()
        ]:
            notes.append(f"[Its other files: {', '.join(others[:FILES_SHOWN])}]")
    if missing := needs.missing(skill, shell):
        notes.append(f"[It needs, and lacks: {'; '.join(missing)}. Say so if that stops you.]")
    body = OWN_FOLDER.sub(lambda _match: str(skill.folder), skill.body or skill.description)
    return "\n".join([*notes, body])
