"""What chat apps leave in a reply's text and never showed: reasoning, and citation markers."""

import json
import re

from ...kernel.text.reasoning import DELIMITERS

# ChatGPT and LibreChat wrap citations, and names that they link, in private-use characters.
_MARKED = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_CITATION = re.compile(
    r" ?(?:\ue200[^\ue200\ue201]*\ue201|【[^【】†]*+†[^【】]*】|\ue202turn\d++[a-z]++\d+)|[\ue200-\ue206]"
)
_NAME_IN_LIST = re.compile(r'\["[^"]*+",\s*+("(?:[^"\\]|\\.)*+")')  # ["turn0product2", "The name"
_LINKS = ("entity", "product", "product_entity", "products", "url", "link_title", "video")

_HIDDEN = {
    **{opening.lower(): closing for opening, closing in DELIMITERS.items() if closing},
    **{f'<details type="{kind}"': "</details>" for kind in ("reasoning", "tool_calls", "code_interpreter")},
    "<antthinking>": "</antthinking>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    ":::thinking": "\n:::",
}
_ANYWHERE = ("<antthinking>", "<details ")  # The others count only at the start of a line: prose names them.
_CODE_OR_HIDDEN = re.compile(
    rf"```.*?(?:```|\Z)|`[^`\n]*+`|(?ai:({'|'.join(map(re.escape, _HIDDEN))}))", re.DOTALL
)
_UNOPENED = re.compile(r"^</think>", re.MULTILINE)  # The chat template had opened it.


def strip_citations(text: str) -> str:
    """The names of linked products, places and pages stay."""
    return _CITATION.sub("", _MARKED.sub(_linked_names, text)).strip()


def strip_reasoning(text: str) -> str:
    """A block that never closes runs to the end, as when the model was stopped in mid-thought."""
    if (end := _UNOPENED.search(text)) and not _CODE_OR_HIDDEN.search(text, 0, end.start()):
        text = text[end.end() :]
    shown, start, at = [], 0, 0
    while found := _CODE_OR_HIDDEN.search(text, at):
        at, opening = found.end(), (found[1] or "").lower()
        before = text[max(start, found.start() - 8) : found.start()].rstrip(" \t")
        if opening and (opening.startswith(_ANYWHERE) or before[-1:] in ("", "\n")):
            shown.append(text[start : found.start()])
            closing = re.compile(re.escape(_HIDDEN[opening]), re.IGNORECASE).search(text, at)
            start = at = closing.end() if closing else len(text)
    return "\n\n".join(filter(None, (part.strip() for part in (*shown, text[start:]))))


def _linked_names(marked: re.Match[str]) -> str:
    kind, _, rest = marked[1].partition("\ue202")
    if kind not in _LINKS:
        return marked[0]
    if not rest.startswith(("[", "{")):
        return rest.partition("\ue202")[0]
    listed = rest.partition('"tags"')[0]
    quoted = _NAME_IN_LIST.findall(listed)[: None if kind == "products" else 1]
    return ", ".join(map(_unquoted, quoted))


def _unquoted(name: str) -> str:
    try:
        return str(json.loads(name))
    except ValueError:
        return name[1:-1]
