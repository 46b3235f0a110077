"""Telling whether one text draws on another, without a model."""

import re

from .rows import fold

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han have no spaces between words.
_WORD = re.compile(f"(?=([{_UNSPACED}]{{2}}))|([^\\W_{_UNSPACED}]+)")
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """a about after all also am an and any are as at be because been before but by can could d did do
        does don for from get got had has have he her here him his how i if in into is it its just ll m me
        more my no not now of oh ok okay on or our out please re s she should so some t than thank thanks that
        the their them then there these they this those to too up us ve very was we well were what when where
        which who why will with would yes you your""",
    )
)


def telling_words(text: str) -> list[str]:
    """The words that carry its meaning, in order. In scripts without spaces, each pair of characters."""
    return [word for pair, spaced in _WORD.findall(fold(text)) if (word := pair or spaced) not in _COMMON]


def stems(text: str) -> set[str]:
    """Its telling words, cut so that "allergy" meets "allergic". Numbers and codes stay whole."""
    return {word.removesuffix("s")[:5] if word.isalpha() else word for word in telling_words(text)}
