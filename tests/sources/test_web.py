import pytest

from bot.sources.contract import SourceError
from storage.stores import sources


def rss(*titles):
    entries = "".join(
        f"<item><guid isPermaLink='false'>{t[0]}</guid><title>{t}</title></item>" for t in titles
    )
    return f'<rss version="2.0"><channel>{entries}</channel></rss>'


def page(price, views, menu):
    return f"<title>Lamp</title><nav>{menu}</nav><p>Price: ${price}<p>{views} views"


async def test_a_feed_s_later_entries_are_news(site, add, poller, user, seen):
    site.body = rss("Alpha")
    await add("feed", address=site.address)
    await poller.poll_user(user.id)
    site.body = rss("Beta", "Alpha")
    await poller.poll_user(user.id)
    assert site.answers == [200, 304, 200]
    assert await seen.news() == ["Beta"]
    assert len(await seen.items()) == 2


async def test_the_first_entry_of_an_empty_feed_is_news(site, add, poller, user, seen):
    site.body = rss()
    await add("feed", address=site.address)
    site.body = rss("Alpha")
    await poller.poll_user(user.id)
    assert await seen.news() == ["Alpha"]


async def test_a_page_s_price_is_news_but_not_its_churn(site, add, poller, user, seen):
    site.body = page(199, 10, "Sale")
    await add("page", address=site.address)
    site.body = page(199, 11, "Offers")
    await poller.poll_user(user.id)
    assert await seen.news() == []
    site.body = page(149, 12, "Sale")
    await poller.poll_user(user.id)
    assert await seen.news() == ["Price: $149"]


@pytest.mark.parametrize("fault", ["gone", "sign-in page", "down"])
async def test_a_secret_address_is_never_told(site, add, poller, db, user, tmp_path, caplog, fault):
    site.body = rss("Alpha")
    await add("feed", address=site.address)
    site.body, site.status = "<html>Sign in", 404 if fault == "gone" else 200
    if fault == "down":
        await site.stop()
    await poller.poll_user(user.id)
    [broken] = await db.read(sources.failing)
    assert not any(told in broken.problem + caplog.text for told in ("127.0", "private-token"))
    assert not any(b"private-token" in file.read_bytes() for file in tmp_path.glob("tidings.db*"))


async def test_a_password_is_not_sent_in_the_clear_unasked(site, add):
    with pytest.raises(SourceError, match="unencrypted"):
        await add("feed", address=site.address, username="ada", password="secret")
    assert site.answers == []
