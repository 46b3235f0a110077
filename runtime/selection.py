"""Reading the answer to a numbered list of what would be erased. Any doubt means that nothing is."""

import re
from dataclasses import dataclass
from typing import Literal

from ..kernel.text.words import vocabulary

_YES = vocabulary(
    "yes y yeah yep yup yea sure ok okay confirm confirmed correct absolutely definitely ahead proceed"
)
_ERASE = vocabulary("erase delete remove forget wipe")
_NO = vocabulary("no n nope nah cancel stop abort nevermind never dont wait")
_KEEP = vocabulary("keep leave except not but")
_ALL = vocabulary("all both everything")
_FILLER = vocabulary("""
    please pls thanks thank you go do it them that those these the of and only just one ones number numbers
    item items for mind i am im is fine good right now
""")
_ORDINALS = {word: str(n) for n, word in enumerate(["first", "second", "third", "fourth", "fifth"], 1)}
_LONGEST = 200


@dataclass(frozen=True)
class Selection:
    """`yes` takes what was proposed, and `only` the `numbers`. `everything` is the yes for a whole scope."""

    verdict: Literal["yes", "everything", "only", "no", "unclear"]
    numbers: frozenset[int] = frozenset()  # With `yes`, those to keep.


def read_selection(text: str) -> Selection | None:
    """None if the user has moved on to something else."""
    if len(text) > _LONGEST:
        return None
    plain = re.sub("['’]", "", text.lower())
    plain = re.sub(r"\b(\d\d?) ?(?:-|–|to) ?(\d\d?)\b", _spell_out_range, plain)
    tokens = [_ORDINALS.get(token, token) for token in re.findall(r"\w+", plain)]
    said = {token for token in tokens if not token.isdecimal()}
    numbers = frozenset(int(token) for token in tokens if token.isdecimal())
    if not tokens:
        return Selection("unclear")
    if unknown := said - _YES - _ERASE - _NO - _KEEP - _ALL - _FILLER:
        if tokens[0] in _NO and not numbers:
            return Selection("no") if len(unknown) <= 2 and "?" not in text else None
        hedged = tokens[0] in ("yes", "yeah", "yep", "only", "all") or tokens[0].isdecimal()
        return Selection("unclear") if hedged else None
    if "?" in text or tokens == ["forget", "it"] or ("one" in said and not numbers):
        return Selection("unclear")
    if numbers:
        return _numbered(tokens, said, numbers)
    if said & (_NO | _KEEP):
        return Selection("unclear" if "yes" in said or "but" in said else "no")
    if said & _ALL:
        return Selection("everything" if "everything" in said else "yes")
    agrees = said & (_YES | _ERASE) or ("do" in said and said & {"it", "please"})
    return Selection("yes") if agrees else None


def _numbered(tokens: list[str], said: set[str], numbers: frozenset[int]) -> Selection:
    if said & _NO:
        return Selection("unclear")
    if not said & _KEEP or re.search(r"\bbut (?:only|just)\b", " ".join(tokens)):
        return Selection("unclear") if said & _KEEP - {"but"} else Selection("only", numbers)
    turn = next(at for at, token in enumerate(tokens) if token in _KEEP)
    erased = frozenset(int(token) for token in tokens[:turn] if token.isdecimal())
    # "Keep 1, erase 2", "keep only 2" and "yes but 2" are too easily read the wrong way round.
    spares = said & (_ALL | _KEEP - {"but"})
    if not turn or not spares or set(tokens[turn:]) & (_ERASE | {"only", "just"}):
        return Selection("unclear")
    return Selection("only", erased) if erased else Selection("yes", numbers)


def _spell_out_range(match: re.Match[str]) -> str:
    first, last = sorted(map(int, match.groups()))
    return " ".join(map(str, range(first, last + 1)))
