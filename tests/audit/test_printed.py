import math

import pytest

from ebstar.audit.inputs import split_list
from ebstar.audit.printed import Rounding, parse, parse_count


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("0.5", 0.45, 0.55),
        ("0.50", 0.495, 0.505),
        ("+.57", 0.565, 0.575),
        ("−0.043", -0.0435, -0.0425),
        ("– 16.7 pp", -0.1675, -0.1665),
        ("7%", 0.065, 0.075),
        ("73,2 %", 0.7315, 0.7325),
        ("0,002", 0.0015, 0.0025),
        ("1,296.5", 1296.45, 1296.55),
        ("2.2E-03", 0.00215, 0.00225),
        ("2.2 × 10⁻³", 0.00215, 0.00225),
        (r"$2.2\times10^{-3}$", 0.00215, 0.00225),
        ("p = 0.008**", 0.0075, 0.0085),
        ("0.107 (ns)", 0.1065, 0.1075),
        ("“0.25”", 0.245, 0.255),
        ("< 0.001", -math.inf, 0.001),
        (r"$p \ll 0.001^{***}$", -math.inf, 0.001),
        ("≥ .05", 0.05, math.inf),
        ("n.s.", 0.05, math.inf),
        ("≈ 30", 27, 33),
        ("3/4", 0.75, 0.75),
        ("exactly 3", 3, 3),
    ],
)
def test_a_printed_number_stands_for_its_interval(text, low, high):
    assert parse(text).span() == pytest.approx((low, high))


def test_other_roundings_reach_further():
    assert parse("0.5").span(Rounding.TWICE) == pytest.approx((0.445, 0.555))
    assert parse("-0.5").span(Rounding.TRUNCATED) == pytest.approx((-0.6, -0.5), abs=1e-6)


@pytest.mark.parametrize("text", ["", "high", "0.1 0.2", "1.2.3", "nan", "1/0", "1e999", "9" * 500, "1,296"])
def test_what_is_not_one_number_is_refused(text):
    with pytest.raises(ValueError, match=r"not|zero|larger|could be 1296 or 1\.296"):
        parse(text)


def test_counts_are_whole():
    assert [parse_count(text) for text in ("41", "41.0", "1,296", "10 000")] == [41, 41, 1296, 10_000]
    with pytest.raises(ValueError, match="not a count"):
        parse_count("4.5")


@pytest.mark.parametrize("text", ["[0.1, 0.25]", "0.1;0.25", "0.1 0.25", "0.1,0.25", "0,1; 0,25", "0,1 0,25"])
def test_a_list_fits_in_one_cell(text):
    assert [parse(item).value for item in split_list(text)] == [0.1, 0.25]
