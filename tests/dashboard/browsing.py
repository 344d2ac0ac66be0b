"""Steps in a real browser. With TIDINGS_TEST_SHOTS=folder, `look` saves screenshots."""

import os
import re

from playwright.async_api import expect

from tests.dashboard.support import BASE, link_for

PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1100, "height": 820}
SCREENS = (
    ("phone", PHONE, "dark", 16),
    ("large", PHONE, "light", 24),
    ("desktop", DESKTOP, "light", 16),
)
"""Each one's name, size, colour scheme and size of text."""


async def sign_in(page, rig, who):
    await page.goto((await link_for(rig, who)).removeprefix(BASE))
    await page.get_by_role("button", name="Sign in").click()
    await expect(page.get_by_role("navigation")).to_be_visible()


async def go(page, name):
    await page.get_by_role("navigation").get_by_role("link", name=name).click()
    await expect(page).to_have_title(re.compile(name))


async def press(within, label, outcome):
    """Press a button of a page or of a part of one, and expect the notice that follows."""
    await within.get_by_role("button", name=label, exact=True).click()
    await expect(getattr(within, "page", within).get_by_role("status")).to_contain_text(outcome)


def rows(page, name):
    return page.get_by_role("list", name=name).get_by_role("listitem")


async def look(page, name):
    """The page must fit each screen's width."""
    for screen, size, scheme, text in SCREENS:
        await page.set_viewport_size(size)
        await page.emulate_media(color_scheme=scheme)
        # Not by the browser's own setting, which a screenshot resets.
        await page.evaluate(f"document.documentElement.style.fontSize = '{text}px'")
        if folder := os.environ.get("TIDINGS_TEST_SHOTS"):
            await page.screenshot(path=f"{folder}/{screen}-{name}.png", full_page=True)
        width = await page.evaluate("document.documentElement.scrollWidth")
        assert width <= size["width"], (name, screen)
