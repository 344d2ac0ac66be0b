from aiohttp import web

from tests.fakes.server import LoopbackServer


class Site(LoopbackServer):
    """Serves one body at a secret address, with an ETag."""

    def __init__(self):
        self.body, self.status, self.content_type = "", 200, "text/html"
        self.answers = []

    @property
    def address(self):
        return f"{self.url}/private-token"

    def routes(self):
        return [web.get("/private-token", self._get)]

    async def _get(self, request):
        etag = f'"{hash(self.body)}"'
        if self.status == 200 and request.headers.get("If-None-Match") == etag:
            self.answers.append(304)
            return web.Response(status=304)
        self.answers.append(self.status)
        headers = {"ETag": etag}
        return web.Response(
            text=self.body, status=self.status, headers=headers, content_type=self.content_type
        )


async def to_loopback(host, port):
    """A guard's resolver. It has a name, so that it can be sent to a child process."""
    return ["127.0.0.1"]
