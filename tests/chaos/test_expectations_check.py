"""Proof that the checks of expectations can fail."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.chaos.expectations import Expectations

START = datetime(2026, 12, 7, tzinfo=UTC)
DEADLINE, LATER = START + timedelta(minutes=1), START + timedelta(minutes=2)
MET, UNMET = (f"Watching: Expect subject:order-00000{number} by then" for number in (1, 2))


def missed(number):
    return f"🔔 What you expected (subject has “order-00000{number}”) has not come by then."


@pytest.fixture
def expectations():
    made = Expectations()
    for number in (1, 2):
        made.add(number, DEADLINE)
    assert made.take_those_to_meet(MET, START) == ["order-000001"]
    assert made.take_those_to_meet(UNMET, START) == made.take_those_to_meet(MET, START) == []
    return made


@pytest.mark.parametrize(
    ("seen", "problem"),
    [
        ([MET, UNMET], "lost: never told that order-000002"),
        ([MET, UNMET, missed(2), missed(2)], "duplicate: told 2 times that order-000002"),
        ([MET, UNMET, missed(2), missed(1)], "untrue: told that order-000001"),
        ([MET, MET, UNMET, missed(2)], "duplicate: order-000001 was confirmed 2 times"),
        ([UNMET, missed(2)], "lost: order-000001 was neither confirmed nor refused"),
    ],
)
def test_each_kind_of_damage_is_found(expectations, seen, problem):
    assert [*expectations.problems([MET, UNMET, missed(2)], LATER)] == []
    assert problem in "\n".join(expectations.problems(seen, LATER))
