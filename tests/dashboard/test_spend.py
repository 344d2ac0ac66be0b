from datetime import timedelta
from decimal import Decimal

import pytest

from storage.stores import ledger
from storage.stores.ledger import LedgerRow
from tests.dashboard.browsing import go, look


@pytest.mark.parametrize(
    ("amounts", "total"), [((0.104, 0.104, 0.104), "0.31"), ((1.23456, 0.00336, 0.00006), "1.2380")]
)
async def test_the_amounts_add_up_as_they_are_shown(rig, page, amounts, total):
    user_id, today = (await rig.user()).id, rig.clock.now.date()
    last_month = today.replace(day=1) - timedelta(days=1)
    spent = {today.replace(day=n + 1): usd for n, usd in enumerate(amounts)} | {last_month: 7}
    for day, usd in spent.items():
        names = {"purpose": f"purpose {day}", "model": f"compat:a-model-with-a-long-name-{day}"}
        figures = {"charged_usd": usd, "calls": 1200, "input_tokens": 12_345_678}
        row = LedgerRow(user_id=user_id, day=day, background=False, **names, **figures)
        await rig.db.write_global(ledger.record, row)
    await go(page, "Spend")
    await page.get_by_text("As a table").click()
    for by in ("day", "purpose", "model"):
        cells = page.get_by_role("table", name=f"By {by}").locator("td:last-child")
        *rows, shown = (cost.removeprefix("$") for cost in await cells.all_inner_texts())
        assert (len(rows), shown, str(sum(map(Decimal, rows)))) == (3, total, total)
    assert f"${total}" in await page.get_by_role("definition").nth(1).inner_text()
    await look(page, "spend")
