import html
import re

import httpx

from bot.service.web import api

OWNER = "telegram:9"
BASE = "http://127.0.0.1:8787"


class Browser:
    """A cookie jar on the real routes, with no socket in between."""

    def __init__(self, rig, base=BASE):
        transport = httpx.ASGITransport(api.build(rig.app, dict))
        self.client = httpx.AsyncClient(transport=transport, base_url=base, follow_redirects=True)
        self.csrf = ""

    async def follow(self, link):
        door = await self.client.get(link)
        page = await self.client.post(
            link, data={one: field(door, one) for one in ("csrf", "once")}
        )
        self.csrf = field(page, "csrf")
        return page

    async def get(self, path="", **query):
        return await self.client.get(f"/dashboard{path}", params=query)

    async def post(self, path, **form):
        return await self.client.post(f"/dashboard{path}", data={"csrf": self.csrf} | form)


def field(page, name):
    return html.unescape(re.search(f'name="{name}" value="([^"]*)"', page.text)[1])


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.text)).split())


async def link_for(rig, who):
    return re.search(r"https?://\S+/sign-in/\w+", await rig.ask("/dashboard", who))[0]


async def signed_in(rig, who):
    browser = Browser(rig)
    await browser.follow(await link_for(rig, who))
    return browser
