"""Finding skills on disk, and adding them to a user's folder. All of it blocks."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.skills.skill import FILE, BadSkill, Skill, read_skill

SKILLS = "skills"
"""The folder, within a user's own."""

DEEPEST = 3
"""Hermes sorts its skills into categories."""

MOST_FILES, MOST_BYTES = 1000, 50 * 2**20
LEFT_OUT = ("node_modules", "__pycache__", "venv")


@dataclass
class Found:
    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def find(folder: Path) -> Found:
    """The skill that this folder is, or those within it."""
    found = Found()
    for file in _skill_files(folder, DEEPEST):
        try:
            status = file.stat()
            skill = _read_once(file, status.st_mtime_ns, status.st_size)
            if first := found.skills.get(skill.name):
                raise BadSkill(f"{first.folder} has the same name")
            found.skills[skill.name] = skill
        except (BadSkill, OSError) as error:
            found.problems.append(f"{file}: {error}")
    return found


def is_skill_file(name: Path) -> bool:
    """By a path within a user's folder."""
    return name.parts[0] == SKILLS and name.name.lower() == FILE.lower()


def files_of(skill: Skill) -> dict[Path, Path]:
    """Where each lies, by its path within the skill. Hidden files and links may hold secrets."""
    paths = list(islice(_files_under(skill.folder), MOST_FILES + 1))
    if len(paths) > MOST_FILES or sum(path.stat().st_size for path in paths) > MOST_BYTES:
        raise BadSkill(f"it has over {MOST_FILES:,} files or {MOST_BYTES // 2**20} MB")
    return {path.relative_to(skill.folder): path for path in paths}


def add(name: str, files: dict[Path, Path], skills: Path, *, replace: bool) -> bool:
    """Copy a skill in, whole or not at all. False if it is there already."""
    known = find(skills).skills.get(name)
    place = known.folder if known else skills / name
    if known and _is_same(files, files_of(known)):
        return False
    if not known and find(place).skills:
        raise BadSkill(f"the folder {place} holds other skills: rename it, or this skill")
    if place.exists() and not replace:
        raise BadSkill(f"there is another skill named {name}: pass --replace to replace it")
    skills.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=skills) as scratch:
        draft = Path(scratch, "new")
        for relative, path in files.items():
            (draft / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, draft / relative)
        if place.exists():
            place.rename(Path(scratch, "old"))
        draft.rename(place)
    return True


def remove(skill: Skill) -> None:
    if skill.folder.is_symlink():
        skill.folder.unlink()
    else:
        shutil.rmtree(skill.folder)


def _skill_files(folder: Path, depth: int) -> Iterator[Path]:
    try:
        entries = sorted(filter(_is_wanted, folder.iterdir()))
    except OSError:
        return
    own = [path for path in entries if path.name.lower() == FILE.lower() and path.is_file()]
    # A stray file in the folder of all skills must not hide them, or be removed with them.
    if own and folder.name != SKILLS:
        yield own[0]
    elif depth:
        for inner in filter(Path.is_dir, entries):
            yield from _skill_files(inner, depth - 1)


@lru_cache(maxsize=1024)
def _read_once(file: Path, modified: int, size: int) -> Skill:
    return read_skill(file)


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_wanted(Path(name)))
        for path in (Path(parent, name) for name in sorted(names)):
            is_followed = not path.is_symlink() or path.name.lower() == FILE.lower()
            if _is_wanted(path) and is_followed and path.is_file():
                yield path


def _is_wanted(path: Path) -> bool:
    return not path.name.startswith(".") and path.name not in LEFT_OUT


def _is_same(ours: dict[Path, Path], theirs: dict[Path, Path]) -> bool:
    return ours.keys() == theirs.keys() and all(
        filecmp.cmp(ours[name], theirs[name], shallow=False) for name in ours
    )
