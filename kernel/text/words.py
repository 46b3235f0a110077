"""From text in any script to its words, with the one stop list and the one stemmer."""

import re
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer

# Scripts written without spaces (and Korean, which glues particles on) are indexed as pairs of characters.
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED = f"\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\uac00-\ud7af{_HAN}"
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}])[^\W_]|[\u0900-\u0963\u0966-\u0dff])+)")
_WHOLE_WORD = re.compile(f"[{_HAN}]|^[\uac00-\ud7af](?=.)")
_ASCII_WORD = re.compile("[a-z0-9]+")
_CLITIC = re.compile(r"n['’]t\b|['’](?:s|m|d|re|ve|ll)\b")
_SIGNED = re.compile(r"(?<=\b[a-z])(?:#|\+\+)")  # So that C, C# and C++ are three words.
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ħ": "h"})

# The Porter stemmer knows only regular endings.
_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children choose:chose,chosen come:came draw:drew,drawn drink:drank drive:drove,driven eat:ate,eaten
    feed:fed feel:felt fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten get:got,gotten
    give:gave,given go:went,gone,goes grow:grew,grown hear:heard hold:held keep:kept know:knew,known lead:led
    learn:learnt leave:left lend:lent lose:lost make:made man:men meet:met pay:paid ride:rode,ridden run:ran
    say:said see:saw,seen sell:sold send:sent shoot:shot sing:sang,sung sleep:slept speak:spoke,spoken
    spend:spent steal:stole,stolen swim:swam take:took,taken teach:taught tell:told think:thought
    throw:threw,thrown tooth:teeth wake:woke wear:wore,worn win:won woman:women write:wrote,written
"""
_BASE_FORMS = {
    form: base
    for base, forms in (entry.split(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = vocabulary("""
    a about after again all also am an and any are as at be because been before being both but by ca can could
    did do does doing during each for from had has have having he her here hers him his how i if in into is it
    its just many me might more most much my myself no nor not of off on once only or other our ours out over
    own please same she should so some such than that the their them then there these they this those through
    to too until up us very was we were what when where which while who whom whose why will with wo would you
    your yours
""")
_INTERJECTIONS = vocabulary("get now oh ok okay thank thanks well yes")


def words(text: str) -> list[str]:
    """In order, without case or accents. No word holds a character that means anything to FTS5."""
    text = _CLITIC.sub(" ", text.lower() if text.isascii() else _fold(text))
    if "#" in text or "++" in text:
        text = _SIGNED.sub(lambda match: "sharp" if match[0] == "#" else "plusplus", text)
    if text.isascii():
        return [_BASE_FORMS.get(word, word) for word in _ASCII_WORD.findall(text)]
    found: list[str] = []
    for unspaced, word in _RUN.findall(text):
        found += _pairs(unspaced) if unspaced else [_BASE_FORMS.get(word, word)]
    return found


def split_identifiers(text: str) -> str:
    """`KVCache` becomes `KV Cache`. `words` splits on underscores by itself."""
    return _HUMP.sub(" ", text)


def content_words(every: list[str]) -> list[str]:
    return [word for word in dict.fromkeys(every) if word not in STOP_WORDS]


def telling_words(text: str) -> list[str]:
    """The words that carry its meaning, in order. A lone letter or ideograph says too little."""
    every = (word for word in words(text) if len(word) > 1 or word.isdigit())
    return [word for word in every if word not in STOP_WORDS and word not in _INTERJECTIONS]


def stems(text: str) -> set[str]:
    return set(map(stem, telling_words(text)))


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """Porter's, as in the keyword index, but so that "allergy" meets "allergic". Codes stay whole."""
    if not word.isalpha():
        return word
    cut: str = Stemmer("porter", 0).stemWord(word)  # A new one each time: threads cannot share one.
    return cut.removesuffix("i") if word.endswith(("y", "ies")) and len(cut) > 5 else cut


def _fold(text: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()))
    return unicodedata.normalize("NFC", bare).translate(_LETTERS)


def _pairs(run: str) -> list[str]:
    """Each pair of neighbours, and what can be a word alone: an ideograph, or a first Korean syllable."""
    return [run[i : i + 2] for i in range(len(run) - 1)] + _WHOLE_WORD.findall(run) or [run]
