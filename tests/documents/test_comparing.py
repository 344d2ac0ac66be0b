from difflib import SequenceMatcher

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


def test_repeated_lines_are_searched_only_so_far_and_the_result_is_still_right(monkeypatch):
    searched, search = [], SequenceMatcher.find_longest_match

    def counting(self, start, end, *others):
        searched.append(end - start)
        return search(self, start, end, *others)

    monkeypatch.setattr(SequenceMatcher, "find_longest_match", counting)
    old, new = ("".join(f"{n * step % 100}\n" for n in range(2000)) for step in (1, 3))
    assert merge(old, new, old) == new
    assert 0 < sum(searched) < 10 * 2000
