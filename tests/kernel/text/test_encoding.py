import pytest

from pagefault.kernel.text.encoding import well_formed


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("plain", "plain"),
        ("\ufeffcaf\u00e9 \U0001f600", "\ufeffcaf\u00e9 \U0001f600"),
        ("cut \ud83d", "cut \ufffd"),
        ("\ud83da\ude00b", "\ufffda\ufffdb"),
        ("\ud83d" + "\ude00", "\U0001f600"),
    ],
)
def test_only_half_an_emoji_is_replaced(given, expected):
    assert well_formed(given) == expected
