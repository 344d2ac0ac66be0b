"""`tidings skills`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.common import OWNER, JsonOption, Refusal, UserOption, find_user, pass_app, report

if TYPE_CHECKING:
    from bot.service.app import App
    from bot.skills.needs import Shell
    from bot.skills.skill import Skill

app = typer.Typer(help="Add, list and remove a user's skills.", no_args_is_help=True)


@app.command()
@pass_app
async def add(
    app: "App",
    path: Annotated[Path, typer.Argument(help="A skill, or a folder of them.", readable=False)],
    user: UserOption = OWNER,
    replace: Annotated[bool, typer.Option("--replace", help="Replace one of that name.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Copy skills in. The model follows a skill as it does you, so read it first."""
    from bot.skills import folder
    from bot.skills.skill import BadSkill

    offered, problems = _offered(path)
    whose = await find_user(app, user, create=True)
    skills, shell = app.documents.folder(whose) / folder.SKILLS, app.shell_of(whose.name)
    entries, lines = [], []
    for skill, alone in offered:
        try:
            files = {Path("SKILL.md"): alone} if alone else folder.files_of(skill)
            is_new = folder.add(skill.name, files, skills, replace=replace)
        except (BadSkill, OSError) as error:
            problems.append(f"{skill.folder}: {error}")
            continue
        entries.append(_entry(folder.find(skills).skills[skill.name], shell))
        lines.append(f"Added {skill.name}." if is_new else f"{skill.name} is there already.")
        lines += ["    Only that file was copied. Give its folder for the rest."] if alone else []
        lines += _needs(entries[-1])
    lines += [f"Refused {problem}." for problem in problems]
    report({"skills": entries, "problems": problems}, lines, as_json)
    if problems:
        raise typer.Exit(1)


@app.command("list")
@pass_app
async def list_(app: "App", user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Show each skill, and what it needs that is missing."""
    from bot.skills import folder
    from bot.text.markdown import shorten

    whose = await find_user(app, user)
    found = folder.find(app.documents.folder(whose) / folder.SKILLS)
    entries = [_entry(skill, app.shell_of(whose.name)) for skill in found.skills.values()]
    lines = []
    for entry in entries:
        lines += [f"{entry['name']}: {shorten(entry['description'], 160)}", *_needs(entry)]
    lines += [f"Cannot use {problem}." for problem in found.problems]
    none = ["There are no skills. Add one with `tidings skills add PATH`."]
    report({"skills": entries, "problems": found.problems}, lines or none, as_json)


@app.command()
@pass_app
async def remove(app: "App", name: str, user: UserOption = OWNER) -> None:
    """Delete the user's copy of a skill."""
    from bot.skills import folder
    from bot.skills.skill import slug

    found = folder.find(app.documents.folder(await find_user(app, user)) / folder.SKILLS)
    if (skill := found.skills.get(slug(name))) is None:
        raise Refusal(f"There is no skill {name!r}. `tidings skills list` lists them.")
    folder.remove(skill)
    print(f"Removed {skill.name}.")


def _offered(path: Path) -> tuple[list[tuple["Skill", Path | None]], list[str]]:
    """Each skill, with its file if that lies among things that are not its own, as in Downloads."""
    from bot.skills import folder
    from bot.skills.skill import FILE, BadSkill, read_skill, slug

    if path.suffix.lower() in (".zip", ".skill") and path.is_file():
        raise Refusal(f"Unpack {path} first.")
    if path.is_file():
        try:
            skill = read_skill(path.absolute())
        except BadSkill as error:
            raise Refusal(f"Refused {path}: {error}.") from None
        is_at_home = path.name.lower() == FILE.lower() and slug(skill.folder.name) == skill.name
        return [(skill, None if is_at_home and "name" in skill.fields else path)], []
    if not path.is_dir():
        raise Refusal(f"There is no file or folder {path}.")
    found = folder.find(path.resolve())
    if not (found.skills or found.problems):
        raise Refusal(f"There is no {FILE} in {path}.")
    return [(skill, None) for skill in found.skills.values()], found.problems


def _entry(skill: "Skill", shell: "Shell") -> dict[str, Any]:
    from bot.skills import needs

    return {
        "name": skill.name,
        "description": skill.description,
        "path": str(skill.folder),
        "missing": needs.missing(skill, shell),
        "compatibility": skill.fields.get("compatibility"),
    }


def _needs(entry: dict[str, Any]) -> list[str]:
    says = [f"    It says: {entry['compatibility']}"] if entry["compatibility"] else []
    return [*(f"    Missing: {need}." for need in entry["missing"]), *says]
