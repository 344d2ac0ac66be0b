"""Searching the web."""

from pydantic import Field

from bot.agent.hooks import Stopped
from bot.agent.links import SEARCH_TOOL, FetchedPage
from bot.agent.meter import Meter
from bot.agent.models.prices import Fee
from bot.agent.models.protocol import Usage
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError, read_only_tool
from bot.net.search import SearchError, search
from bot.settings.search import SearchService

CAP = 12_000
PURPOSE = "search"


class Query(Arguments):
    query: str = Field(pattern=r"\S", max_length=400)


def web_search(service: SearchService, meter: Meter) -> Tool[Query]:
    """It needs no tap, since the query goes only to the service that the owner chose."""
    fee = Fee(service.engine, service.usd)

    async def run(asked: Query, context: ToolContext) -> str:
        work = context.work
        try:
            await meter.check(work, PURPOSE, fee)
            results = await search(service.engine, service.url, service.key, asked.query)
        except (SearchError, Stopped) as error:
            raise ToolError(str(error)) from None
        await meter.record(work, PURPOSE, fee, Usage())
        text = "\n\n".join(f"{one.title}\n{one.url}\n{one.snippet}" for one in results)
        work.taint.links.pages.append(FetchedPage.of_search(asked.query, text))
        return text or OwnText("Nothing was found.")

    description = "Search the web. Link the results that your answer rests on."
    # One at a time, so that each is checked against the budgets.
    return read_only_tool(SEARCH_TOOL, description, Query, run, CAP, concurrent=False)
