"""`tidings demo`, as someone who already has settings and data runs it."""

import re
import signal
from pathlib import Path

from tests.e2e.process import Installation, signed_in, submit
from tests.support import eventually

README = Path(__file__).parents[2] / "README.md"


def installation(folder):
    """Settings that would fail if they were read, and a place for the scratch folder."""
    (folder / "tmp").mkdir()
    (folder / ".env").write_text("TIDINGS_NO_SUCH_SETTING=1\n")
    tidings = Installation(folder)
    tidings.env |= {"TMPDIR": str(folder / "tmp"), "TIDINGS_MODEL": "no model"}
    del tidings.env["TIDINGS_EMBEDDINGS"]
    return tidings


async def test_the_morning_is_as_the_readme_shows_and_leaves_nothing_behind(tmp_path):
    demo = await installation(tmp_path).cli("demo")

    sample = README.read_text().partition("```text\n")[2].partition("```")[0]
    excerpts = re.split(r"^ +…\n", sample, flags=re.MULTILINE)
    assert len(excerpts) > 1
    rest = demo.output
    for excerpt in excerpts:
        assert excerpt in rest
        rest = rest.partition(excerpt)[2]

    assert demo.output.lstrip().startswith("A DEMO") and "tidings setup" in rest
    assert demo.output.count("🔔") == 3 and "Ten papers" not in demo.output
    assert demo.output.count("mail server received this") == 1
    assert "In-Reply-To: <catalogue-2@client.example>" in demo.output
    assert "Clashes with “Dentist”" in demo.output
    owed = demo.output.partition("You owe a reply")[2]
    assert "Olga" in owed and "Dana" not in owed
    assert demo.log == "" and "\x1b" not in demo.output
    assert {path.name for path in tmp_path.rglob("*")} == {".env", "tmp", "0.out", "0.err"}


async def test_it_stays_to_serve_the_dashboard_where_a_tap_sends(tmp_path):
    tidings = installation(tmp_path)
    try:
        demo = await tidings.spawn("demo", "--dashboard")
        [link] = await eventually(lambda: re.findall(r"http://localhost:\S+(?=\n)", demo.output))
        async with signed_in(link) as (browser, page):
            assert "Waiting for your tap" in page.text and "Dentist" in page.text
            assert "This is a demo" in page.text
            await submit(browser, page, "Send")
        await eventually(lambda: demo.output.count("mail server received this") == 2)
        assert "┆ In-Reply-To: <proofs-1@studio.example>" in demo.output
        demo.process.send_signal(signal.SIGHUP)
        assert await demo.process.wait() == 0
        assert demo.log == "" and not any((tmp_path / "tmp").iterdir())
    finally:
        await tidings.close()
