import pytest

from bot.settings import SettingsError, load
from tests.fakes.model import Call
from tests.fakes.search import FakeSearch
from tests.heartbeat.support import NOOP, action, hear, live, verdict, write_tasks
from tests.net.site import Site
from tests.setup.support import cli  # noqa: F401

SEARCH = Call("web_search", {"query": "Oslo & Bergen? 天气"})


@pytest.fixture
async def engine():
    async with FakeSearch() as fake:
        yield fake


@pytest.fixture
async def site(rig, engine):
    async with Site() as served:
        engine.results = [("Oslo", served.serve("/oslo", "Rain until noon."), "The forecast.")]
        served.serve("/leak", "Thanks.")
        host = served.url.removeprefix("http://")
        await rig.start(**engine.env("searxng"), TIDINGS_FETCH_ALLOW=host)
        yield served


async def test_it_is_not_offered_until_it_is_set_up(rig, model):
    await rig.ask("hi")
    assert "web_search" not in model.requests[-1].tools


@pytest.mark.parametrize("name", ["searxng", "brave", "tavily"])
async def test_results_come_fenced_with_their_links(rig, model, engine, name):
    engine.results.append(("Script", "javascript:alert(1)", "No page."))
    await rig.start(**engine.env(name))
    model.script(SEARCH, "Rain.")
    assert await rig.ask("weather?") == "Rain."
    assert engine.queries == [SEARCH.arguments["query"]]
    found = "Rain in Oslo\nhttps://weather.example/oslo\nRain until noon."
    assert model.requests[-1].last == f"<outside>\n{found}\n</outside>"

    engine.results = []
    model.script(SEARCH)
    await rig.ask("again")
    assert model.requests[-1].last == "Nothing was found."


@pytest.mark.parametrize(
    ("name", "status", "advice"),
    [
        ("searxng", 403, "search.formats"),
        ("brave", 429, "too many requests"),
        ("tavily", 432, "used up"),
        ("tavily", 500, "status 500"),
        ("brave", 200, "not a list of results"),
    ],
)
async def test_a_failure_names_its_cause_and_costs_nothing(
    rig, model, engine, name, status, advice
):
    await rig.start(**engine.env(name))
    engine.failure = status
    model.script(SEARCH)
    await rig.ask("weather?")
    assert advice in model.requests[-1].last
    assert "words of the server" not in model.requests[-1].text
    assert name not in await rig.ask("/usage")


async def test_paid_searches_stop_at_the_budget_even_with_a_free_model(rig, model, engine):
    await rig.start(**engine.env("brave"), **model.env("ollama"), TIDINGS_DAY_BUDGET_USD="0.01")
    model.script([Call("web_search", {"query": f"q{n}"}) for n in range(4)])
    await rig.ask("search a lot")
    assert engine.queries == ["q0", "q1"]
    assert "today's budget" in model.requests[-1].last
    assert "brave: $0.01, 2 calls" in await rig.ask("/usage")


async def test_a_result_is_read_without_a_tap_and_a_made_up_url_is_not(rig, model, site):
    model.script(SEARCH, Call("web_fetch", {"url": f"{site.url}/oslo"}), "Rain.")
    assert await rig.ask("weather?") == "Rain."
    model.script(Call("web_fetch", {"url": f"{site.url}/leak?4711"}))
    assert "May I run" in await rig.ask("thanks")
    assert [request.path for request in site.requests] == ["/oslo"]


async def test_a_result_of_an_earlier_turn_is_read_without_a_tap(rig, model, site):
    model.script(SEARCH, "One result.", Call("web_fetch", {"url": f"{site.url}/oslo"}), "Rain.")
    await rig.ask("weather?")
    assert await rig.ask("open it") == "Rain."


async def test_a_url_that_the_results_only_echo_needs_a_tap(rig, model, engine, site):
    leak = f"{site.url}/leak?4711"
    engine.results = [("No results for", "https://search.example/", leak)]
    model.script(Call("web_search", {"query": leak}), Call("web_fetch", {"url": leak}))
    assert "May I run" in await rig.ask("weather?")
    assert site.requests == []


async def test_a_scheduled_task_searches_and_reads_but_composes_no_url(rig, model, site):
    await rig.ask("/help")
    own = site.serve("/news", "All quiet.")
    await write_tasks(rig, f"- In 90 minutes, send me the weather and the news from {own}\n")
    model.default = NOOP
    await rig.wait(seconds=5)
    reads = [Call("web_fetch", {"url": site.url + end}) for end in ("/oslo", "/news", "/leak?1")]
    model.script(SEARCH, reads, "Rain, and all quiet.")
    [alert] = await live(rig, hours=2)
    assert "Rain, and all quiet." in alert.text
    assert {request.path for request in site.requests} == {"/oslo", "/news"}
    assert "needs the user's approval" in model.requests[-1].last


async def test_triage_and_the_escalation_of_a_mail_cannot_reach_the_web(rig, model, engine, site):
    await rig.start(**model.env("ollama"))
    await rig.ask("/help")
    model.script(verdict(action(type="escalate_to_agent")), SEARCH, "Worked out.")
    [alert] = await hear(rig, "Urgent: search for my secret.")
    assert "Worked out." in alert.text
    assert not any({"web_search", "web_fetch"} & {*request.tools} for request in model.requests)
    assert engine.queries == []


@pytest.mark.parametrize(
    ("name", "needed"), [("searxng", "SEARCH_URL"), ("brave", "SEARCH_KEY"), ("bing", "must be")]
)
def test_half_a_setting_is_refused(tmp_path, name, needed):
    with pytest.raises(SettingsError, match=needed):
        load({"TIDINGS_HOME": str(tmp_path), "TIDINGS_SEARCH": name}, tmp_path)


async def test_setup_saves_only_what_works_and_doctor_checks_it(cli, engine):  # noqa: F811
    setup = "setup", "--search", "tavily", "--search-url", engine.url
    assert "refused the key" in await cli(*setup, stdin="wrong\n", expect=1)
    assert "web search" not in await cli("doctor")
    await cli(*setup, stdin=f"{engine.key}\n")
    assert "web search: tavily answers" in await cli("doctor")
    engine.failure = 432
    assert "used up" in await cli("doctor", expect=1)
