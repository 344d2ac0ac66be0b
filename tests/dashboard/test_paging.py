from bot.service.web.dashboard.paging import Paging


def test_every_row_is_on_one_page_and_a_page_that_is_gone_gives_the_nearest():
    rows = range(45)
    pages = [list(Paging(45, number, {}).of(rows)) for number in (0, 2, 99)]
    assert [row for page in pages for row in page] == list(rows)
    assert Paging(0, 3, {}).offset == 0


def test_a_link_keeps_the_rest_of_the_query():
    assert Paging(45, 1, {"q": "a&b", "page": "1"}).link(2) == "?q=a%26b&page=2"
