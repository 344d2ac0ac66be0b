import pytest

from bot.memory.documents.comparing import compare, merge


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("a B c", "a b c d", "a B c d"),
        ("a b c x", "a b c y", "a b c x y"),
        ("b c", "a b", "b"),
        ("a B c", "a B c", "a B c"),
        ("x", "a b c d", "x d"),
        ("a B c", "a X c", None),
        ("x", "a b new c", None),
    ],
)
def test_two_edits_are_joined_unless_they_overlap(ours, theirs, merged):
    def lines(words):
        return words and words.replace(" ", "\n") + "\n"

    assert merge(lines("a b c"), lines(ours), lines(theirs)) == lines(merged)


def test_a_move_is_a_change_and_a_renamed_heading_leaves_its_lines_alone():
    assert sorted(row.kind for row in compare("a\nb", "b\na")) == ["added", "removed"]
    assert [row.line for row in compare("# A\nx", "# B\nx")] == ["# A", "# B"]
