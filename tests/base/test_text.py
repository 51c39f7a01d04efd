import pytest

from ragsnap.base.text import folded, normalize


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("visitor's", "Visitor\u2019s"),
        ('"no"', "\u201eno\u201c"),
        ("check-in", "check\u2011in"),
        ("9-5", "9\u20135"),
        ("-3", "\u22123"),
        ("now -- or never", "now \u2014 or never"),
        ("refund", "re\xadfund"),
    ],
)
def test_a_keyword_matches_however_it_is_typeset_and_stored_keys_stay_apart(typed, printed):
    assert normalize(typed) == normalize(printed)
    assert folded(typed) != folded(printed)


def test_an_option_keeps_its_two_dashes():
    assert normalize("run --all") not in normalize("run -all")
