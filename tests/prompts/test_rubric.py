from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebstar.prompts.rubric import copy_rate, novel_score, score_text

WORDS = st.lists(st.sampled_from(["read", "reads", "Read", "aloud", "loud", "blind", "a", "not"]), max_size=8)


@given(WORDS, WORDS.filter(bool), WORDS)
def test_the_score_is_the_papers_formula_in_exact_fractions(words, keywords, contradictions):
    def distinct(wanted):
        return len({word.lower() for word in wanted} & {word.lower() for word in words})

    expected = max(0, min(1, Fraction(distinct(keywords), 3)) - Fraction(distinct(contradictions), 5))
    assert score_text(", ".join(words), keywords, contradictions) == float(expected)


def test_a_keyword_may_be_a_phrase_or_hold_an_apostrophe():
    assert score_text("The user’s Optic\nnerve", ["optic nerve", "user's", "nerves"]) == 2 / 3


def test_no_rubric_is_no_score_and_no_text_is_zero():
    assert score_text("anything", []) is None
    assert novel_score("anything", "", []) is None
    assert score_text("", ["a"]) == 0


def test_keywords_that_were_shown_earn_nothing():
    keywords = ["blind", "aloud", "speech"]
    assert novel_score("blind aloud speech", "For Blind users, a loudspeaker", keywords) == 2 / 3
    assert novel_score("blind", "blind aloud speech", keywords) == 0


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("It reads text aloud.", 1),
        ("reads text, then text aloud", 0),
        ("so IT reads text", 3 / 4),
        (" .", None),
    ],
)
def test_copy_rate_counts_words_in_runs_of_three(text, rate):
    assert copy_rate(text, "It reads text aloud to you.") == rate
