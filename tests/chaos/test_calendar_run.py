"""The short form of `make chaos RUNS=calendar`, and proof that its checks can fail."""

from dataclasses import replace

import pytest

from tests.chaos.calendar_run import CalendarRun
from tests.chaos.invitations import Invitation, problems
from tests.servers import dovecot  # noqa: F401

SOUND = Invitation(
    "meeting-1",
    approved=True,
    taps_to_mail_again=1,
    told_answered=1,
    told_sent=1,
    stored_answer="ACCEPTED",
    replies_taken=2,
)


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_a_killed_answer_reaches_the_calendar_and_the_organiser(tidings, dovecot):  # noqa: F811
    outcome = await CalendarRun(tidings, dovecot, seed=1).play(kills=4)

    assert not outcome.problems, outcome
    assert outcome.figures["Results"]["invitations accepted"]


@pytest.mark.parametrize(
    ("doctored", "problem"),
    [
        ({"stored_answer": "NEEDS-ACTION"}, "lost: the calendar has NEEDS-ACTION"),
        ({"approved": False}, "untapped: the calendar has ACCEPTED"),
        ({"approved": False}, "untapped: 2 replies went"),
        ({"replies_taken": 0}, "lost: the organiser got no reply"),
        ({"taps_to_mail_again": 0}, "repeated: 2 replies went"),
        ({"told_answered": 2}, "untrue: told 2 times that it was answered"),
        ({"told_sent": 0}, "untrue: told 0 times that it was sent"),
    ],
)
def test_each_kind_of_damage_is_found(doctored, problem):
    assert problems(SOUND) == []
    assert problem in "\n".join(problems(replace(SOUND, **doctored)))
