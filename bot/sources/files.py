"""Adding files and folders to memory, once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from bot.sources import readers
from bot.sources.digest import digest
from bot.sources.disk import File, cause_of_refusal, walk
from bot.sources.ingestion import Ingestion
from bot.sources.readers.base import Failure, Reading, cleaned
from storage.database import Database
from storage.users import User

SOURCE_ID = "files"
FRESH = timedelta(hours=48)


@dataclass(frozen=True)
class IngestReport:
    new: int
    changed: int
    unchanged: int
    skipped: list[str]
    """Files within a folder that are empty, or of a type that is not read, such as pictures."""

    failures: list[Failure]


async def ingest_paths(db: Database, user: User, paths: Iterable[Path]) -> IngestReport:
    """Only what is dated within the last two days is news."""
    oldest_news = db.clock() - FRESH
    ingestion = Ingestion(db, user)
    skipped: list[str] = []
    await ingestion.store(
        _read_all(paths, skipped), lambda item: (item.timestamp or oldest_news) >= oldest_news
    )
    counts = ingestion.counts
    return IngestReport(
        counts["new"], counts["changed"], counts["unchanged"], skipped, ingestion.failures
    )


def _read_all(paths: Iterable[Path], skipped: list[str]) -> Reading:
    for path in paths:
        try:
            for file in _files_at(path, skipped):
                yield from [file] if isinstance(file, Failure) else file.read(SOURCE_ID, _id(file))
        except OSError as error:
            yield Failure(cleaned(path.name), cause_of_refusal(error))


def _files_at(path: Path, skipped: list[str]) -> Iterator[File | Failure]:
    if not path.is_dir():
        yield File.at(path, path.name)
        return
    for file in walk(path):
        if isinstance(file, Failure) or (file.size and readers.is_supported(file.name)):
            yield file
        else:
            skipped.append(file.name)


def _id(file: File) -> str:
    """Tells apart files of one name, without saying where on this machine they are."""
    folder = digest(bytes(file.path.parent.resolve()))[:8]
    return f"{folder}/{file.name.rpartition('/')[2]}"
