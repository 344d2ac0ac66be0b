"""SearXNG, Brave and Tavily, each as strict as its documentation."""

from aiohttp import web

from tests.fakes.server import LoopbackServer


class FakeSearch(LoopbackServer):
    key = "search-key-123"

    def __init__(self):
        self.results = [("Rain in Oslo", "https://weather.example/oslo", "Rain until noon.")]
        self.queries = []
        self.failure = None
        """A status to answer with."""

    def env(self, engine):
        key = {} if engine == "searxng" else {"TIDINGS_SEARCH_KEY": self.key}
        return {"TIDINGS_SEARCH": engine, "TIDINGS_SEARCH_URL": self.url, **key}

    def routes(self):
        return [
            web.get("/search", self._searxng),
            web.get("/res/v1/web/search", self._brave),
            web.post("/search", self._tavily),
        ]

    async def _searxng(self, request):
        if request.query.get("format") != "json":
            return web.Response(text="<html></html>", content_type="text/html")
        return self._answer(request.query["q"], {"results": self._listed("content")})

    async def _brave(self, request):
        if request.headers.get("X-Subscription-Token") != self.key:
            return web.json_response({"type": "ErrorResponse"}, status=422)
        assert 1 <= int(request.query.get("count", 20)) <= 20
        found = {"web": {"results": self._listed("description")}} if self.results else {}
        return self._answer(request.query["q"], {"type": "search", **found})

    async def _tavily(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.key}":
            return web.json_response({"detail": {"error": "Unauthorized"}}, status=401)
        assert request.content_type == "application/json"
        query = (await request.json())["query"]
        return self._answer(query, {"results": self._listed("content")})

    def _answer(self, query, body):
        self.queries.append(query)
        if self.failure:
            return web.Response(status=self.failure, text="words of the server")
        return web.json_response(body)

    def _listed(self, snippet):
        return [{"title": title, "url": url, snippet: text} for title, url, text in self.results]
