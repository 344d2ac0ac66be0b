"""The six ways to read memory, as tools. The agent and the MCP server offer the same ones."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from bot.memory.entities import KINDS
from bot.memory.search import Memory
from bot.text.storable import storable

A = TypeVar("A", bound=BaseModel)
Result = dict[str, Any]

MOST_VALUES = 500
LARGEST = 2**63 - 1


class QueryError(Exception):
    """The caller's mistake, in words that hold nothing from memory."""


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return storable(text).strip()


def _without_blanks(values: list[str]) -> list[str]:
    if len(values) > MOST_VALUES:
        raise ValueError(f"must have at most {MOST_VALUES} entries")
    return [storable(value).strip() for value in values if value.strip()]


def _fits(number: int) -> int:
    # Not a bound in the schema, which the model would pay to read on every request.
    if abs(number) > LARGEST:
        raise ValueError("is out of range")
    return number


Text = Annotated[str, AfterValidator(_filled)]
Texts = Annotated[list[str], AfterValidator(_without_blanks)]
Milliseconds = Annotated[int, AfterValidator(_fits)]
Count = Annotated[int, Field(ge=1, le=50)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Search(Strict):
    query: Text
    k: Count = 10


class ReadChunk(Strict):
    chunk_id: Text


class Browse(Strict):
    source_kinds: Texts | None = None
    source_ids: Texts | None = None
    entity_ids: Texts | None = None
    since_ms: Milliseconds | None = None
    until_ms: Milliseconds | None = None
    query: Text | None = None
    k: Count = 10
    offset: Annotated[int, Field(ge=0)] = 0


class TopEntities(Strict):
    kind: Text | None = None
    k: Count = 10


class ListSources(Strict):
    user_email_hint: Text | None = None


@dataclass(frozen=True)
class Query(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    run: Callable[[Memory, int, A], Awaitable[Result]]
    """Takes the memory, the user's id and the parsed arguments. May raise `QueryError`."""

    def parse(self, given: object) -> A:
        try:
            return self.arguments.model_validate(given)
        except ValidationError as error:
            raise QueryError("; ".join(map(_explain, error.errors()))) from None


def _explain(fault: Mapping[str, Any]) -> str:
    name = ".".join(map(str, fault["loc"])) or "arguments"
    if fault["type"] == "extra_forbidden":
        return f"{name}: unknown argument"
    return f"{name}: {fault['msg'].removeprefix('Value error, ')}"


async def _search(memory: Memory, user_id: int, given: Search) -> Result:
    chunks = await memory.search(user_id, given.query, given.k)
    return {"chunks": [asdict(chunk) for chunk in chunks]}


async def _recall(memory: Memory, user_id: int, given: Search) -> Result:
    hits = await memory.recall(user_id, given.query, given.k)
    return {"chunks": [asdict(chunk) for chunk, _ in hits], "scores": [score for _, score in hits]}


async def _read_chunk(memory: Memory, user_id: int, given: ReadChunk) -> Result:
    chunk = await memory.read_chunk(user_id, given.chunk_id)
    if chunk is None:
        raise QueryError("chunk_id: no such chunk")
    return {"chunk": asdict(chunk)}


async def _browse(memory: Memory, user_id: int, given: Browse) -> Result:
    chunks, total = await memory.browse(user_id, **given.model_dump(exclude_none=True))
    return {"chunks": [asdict(chunk) for chunk in chunks], "total": total}


async def _top_entities(memory: Memory, user_id: int, given: TopEntities) -> Result:
    entities = await memory.top_entities(user_id, given.kind, given.k)
    return {"entities": [asdict(entity) for entity in entities]}


async def _list_sources(memory: Memory, user_id: int, given: ListSources) -> Result:
    sources = await memory.list_sources(user_id, given.user_email_hint)
    return {"sources": [asdict(source) for source in sources]}


QUERIES: tuple[Query[Any], ...] = (
    Query("memory_search", "Find exact words in the user's memory.", Search, _search),
    Query(
        "memory_recall",
        "Search the user's past chat, mail, calendar, feeds and notes by meaning. Try this first.",
        Search,
        _recall,
    ),
    Query("tree_read_chunk", "Read one chunk of memory whole.", ReadChunk, _read_chunk),
    Query(
        "tree_browse",
        "List memory chunks, newest first. Filters combine with AND. Times are Unix ms; "
        "an entity id is like person:ada byron.",
        Browse,
        _browse,
    ),
    Query(
        "tree_top_entities",
        f"The most mentioned entities. Kinds: {', '.join(KINDS)}.",
        TopEntities,
        _top_entities,
    ),
    Query("tree_list_sources", "List the sources in memory.", ListSources, _list_sources),
)
