import re

from storage.stores import users
from tests.dashboard.support import Browser, link_for, signed_in, words
from tests.rig import ADA, BEN


async def test_only_the_button_uses_a_link_up(rig, tmp_path):
    link, preview, browser = await link_for(rig, ADA), Browser(rig), Browser(rig)
    assert (await preview.client.head(link)).status_code == 200
    assert (await preview.client.get(link)).status_code == 200
    assert (await preview.client.post(link)).status_code == 403
    assert (await preview.get()).status_code == 401

    assert "Signed in as ada" in words(await browser.follow(link))
    assert "has been used" in words(await preview.client.get(link))
    after_back = await browser.client.get(link, follow_redirects=True)
    assert "Signed in as ada" in words(after_back)

    await rig.db.write_global(setattr, "shred", True)
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("tidings.db*"))
    for secret in (link.rpartition("/")[2], browser.client.cookies["tidings_session"]):
        assert secret.encode() not in stored


async def test_a_link_from_slack_works(rig):
    await rig.start(TIDINGS_ALLOW="slack:U1")
    assert (await (await signed_in(rig, "slack:U1")).get()).status_code == 200


async def test_a_link_is_no_session_and_neither_lasts(rig, ada):
    replaced, link = await link_for(rig, ADA), await link_for(rig, ADA)
    other = Browser(rig)
    other.client.cookies["tidings_session"] = link.rpartition("/")[2]
    assert (await other.get()).status_code == 401
    assert (await other.get(f"/sign-in/{ada.client.cookies['tidings_session']}")).status_code == 401
    assert (await other.client.get(replaced)).status_code == 401
    rig.clock.advance(minutes=16)
    assert (await other.client.get(link)).status_code == 401
    assert (await ada.get()).status_code == 200
    rig.clock.advance(days=14)
    assert (await ada.get()).status_code == 401


async def test_signing_out(rig, ada, ben):
    phone, tablet = await signed_in(rig, ADA), await signed_in(rig, ADA)
    stolen = Browser(rig)
    stolen.client.cookies["tidings_session"] = ada.client.cookies["tidings_session"]
    await ada.post("/sign-out")
    assert [(await one.get()).status_code for one in (ada, stolen, phone)] == [401, 401, 200]
    await phone.post("/sign-out", everywhere="yes")
    assert [(await one.get()).status_code for one in (tablet, ben)] == [401, 200]


async def test_being_shut_out_ends_sessions_and_links_for_good(rig, owner):
    await rig.say("hello", "telegram:3")
    code = re.search(r"code (\S+)", words(await owner.get("/owner")))[1]
    await owner.post("/owner/pairing", code=code, answer="approve")
    await rig.settle()
    guest = await signed_in(rig, "telegram:3")
    link = await link_for(rig, "telegram:3")
    await guest.post("/tokens/add", label="mine")
    for answer in ("deny", "approve"):
        await owner.post("/owner/account", account="telegram:3", answer=answer)
        assert (await guest.get()).status_code == 401
        assert (await guest.client.get(link)).status_code == 401
    again = await signed_in(rig, "telegram:3")
    assert "You have no tokens" in words(await again.get("/tokens"))


async def test_leaving_the_allow_list_or_being_removed_ends_a_session(rig, ada, ben):
    await rig.start(TIDINGS_ALLOW=BEN)
    later = {}
    for name, earlier in {"ada": ada, "ben": ben}.items():
        later[name] = Browser(rig)
        later[name].client.cookies = earlier.client.cookies
    assert [(await one.get()).status_code for one in later.values()] == [401, 200]
    await rig.db.write_global(lambda tx: tx.delete(users.named(tx, "ben")))
    assert (await later["ben"].get()).status_code == 401


async def test_the_public_address_makes_the_links_and_secures_the_cookie(rig):
    await rig.start(TIDINGS_PUBLIC_URL="https://tidings.example.org/")
    link = await link_for(rig, ADA)
    assert link.startswith("https://tidings.example.org/dashboard/sign-in/")
    page = await Browser(rig, "https://tidings.example.org").follow(link)
    cookie = page.history[0].headers["set-cookie"]
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))

    await rig.start(TIDINGS_PUBLIC_URL=None, TIDINGS_HTTP="0.0.0.0:9000")
    assert (await link_for(rig, ADA)).startswith("http://127.0.0.1:9000/")
    await rig.start(TIDINGS_HTTP="off")
    assert "TIDINGS_HTTP" in await rig.ask("/dashboard")
