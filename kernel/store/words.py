"""Telling whether one text draws on another, without a model."""

from ..paging.words import STOP_WORDS, vocabulary, words

_COMMON = STOP_WORDS | vocabulary("get now oh ok okay thank thanks well yes")


def telling_words(text: str) -> list[str]:
    """The words that carry its meaning, in order. A lone letter or ideograph says too little."""
    return [word for word in words(text) if word not in _COMMON and (len(word) > 1 or word.isdigit())]


def stems(text: str) -> set[str]:
    """Its telling words, cut so that "allergy" meets "allergic". Numbers and codes stay whole."""
    return {word.removesuffix("s")[:5] if word.isalpha() else word for word in telling_words(text)}
