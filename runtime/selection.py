"""Reading a typed answer to a list. Only a message that says nothing else is one."""

import re
from dataclasses import dataclass
from typing import Literal

_LONGEST = 200
_LABEL = r"\d{1,3}[a-f]?"
_LABELS = rf"{_LABEL}(?: (?:and )?{_LABEL})*"
_YES = r"(?:yes|y|yeah|yep|yup|confirm|go ahead|do it)"
_CONSENT = re.compile(
    rf"(?P<yes>(?:{_YES} )*)(?P<verb>(?:erase|delete|remove|forget|pin) )?"
    rf"(?:(?P<everything>everything )|(?P<all>all (?:of them )?)|(?:it|that|them|those) (?:all )?"
    rf"|(?:(?:but )?(?:only|just) )?(?P<only>{_LABELS}) )?"
    rf"(?:(?:(?:but )?(?:not|keep)|except|(?(all)but|(?!))) (?P<but>{_LABELS}) )?"
)
_NO = re.compile(r"(?:(?:no|n|nope|cancel|never mind|keep (?:it|them)|dont(?: (?:erase|delete) \w+)?) )+")


@dataclass(frozen=True)
class ListAnswer:
    """`yes` takes what was proposed, or `only` those labels, in both cases `but` for some."""

    verdict: Literal["yes", "everything", "no"]
    only: frozenset[str] = frozenset()
    but: frozenset[str] = frozenset()
    explicit: bool = False  # It names the deed, so it cannot be the answer to another question.


def read_selection(text: str) -> ListAnswer | None:
    if len(text) > _LONGEST:
        return None
    plain = re.sub(r"['’]|\b(?:please|thanks|thank you)\b", "", text.lower())
    plain = re.sub(r"\b(\d\d?) ?(?:-|–|to) ?(\d\d?)\b", _spell_out_range, plain)
    plain = "".join(f"{word} " for word in re.split(r"[\s,.!“”\"]+", plain) if word)
    if _NO.fullmatch(plain):
        return ListAnswer("no")
    said = _CONSENT.fullmatch(plain)
    if not said or plain in ("forget it ", "forget that ", "forget everything "):  # Or "never mind".
        return None
    if not (said["yes"] or said["verb"] or said["only"] or (said["all"] and said["but"])):
        return None
    only, but = (frozenset(re.findall(_LABEL, said[name] or "")) for name in ("only", "but"))
    return ListAnswer("everything" if said["everything"] else "yes", only, but, bool(said["verb"]))


def _spell_out_range(match: re.Match[str]) -> str:
    first, last = map(int, match.groups())
    return " ".join(map(str, range(first, last + 1))) or match[0]
