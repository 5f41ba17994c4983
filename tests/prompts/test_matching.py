import pytest

from ebstar.prompts import Prompt, Term
from ebstar.prompts.matching import find_term


def found(template, term, aliases=(), span=None):
    prompt = Prompt(term=term, prompt_id="1", task="binding", template=template, span=span)
    return find_term(prompt, Term(term=term, aliases=aliases))


@pytest.mark.parametrize(
    ("marked", "term", "aliases"),
    [
        ("<Skip Links> help, and a skip link too", "skip link", ()),
        ("a salt text, alt textual, <alt text>.", "alt text", ()),
        ("use <alternative text> as alt text", "alt text", ("alternative text",)),
        ("a <red giant star>", "red giant", ("red giant star",)),
        ("the <screen\nreader>'s voice", "screen reader", ()),
        ("two <media queries>", "media query", ()),
        ("two <check boxes>", "check box", ()),
        ("two <sparse matrices>", "sparse matrix", ()),
        ("in <C++>, but not C", "c++", ()),
        ("İİ <Occam’s razor>", "occam's razor", ()),
        ("ba <a a> a", "a a", ()),
        ("これは<読み上げ>です", "読み上げ", ()),
    ],
)
def test_the_earliest_whole_word_form_wins_then_the_longest(marked, term, aliases):
    template = marked.replace("<", "").replace(">", "")
    assert found(template, term, aliases) == (marked.index("<"), marked.index(">") - 1)


@pytest.mark.parametrize(
    ("template", "term"), [("a screen", "screen reader"), ("cafés", "caf"), ("axb", "a.b")]
)
def test_an_absent_term_has_no_span(template, term):
    assert found(template, term) is None


def test_a_prompts_own_span_wins():
    assert found("alt text or alt text", "alt text", span=(12, 20)) == (12, 20)
