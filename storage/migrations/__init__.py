"""Numbered Alembic migrations, applied whenever the database is opened."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

FOLDER = Path(__file__).parent


class NewerDatabase(Exception):
    pass


def known_revisions() -> list[str]:
    return sorted(path.name[:4] for path in (FOLDER / "versions").glob("[0-9]*.py"))


def migrate(connection: Connection, to: str | None = None) -> None:
    """Upgrade the tables to that revision, or to the latest."""
    known, current = known_revisions(), revision_of(connection)
    if current == known[-1]:
        return  # Alembic takes half a second to import.
    if current is not None and current not in known:
        raise NewerDatabase("The database was written by a newer Tidings: upgrade this one.")

    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, to or "head")


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
