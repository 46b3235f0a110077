"""How the memory commands print."""

from collections.abc import Sequence

from ..kernel import Memory
from ..kernel.text.encoding import printable
from .terminal import note, print_json

_EXCERPT = 160


def counted(number: int, one: str = "memory", many: str = "memories") -> str:
    return f"{number:,} {one if number == 1 else many}"


def report(value: object, text: str, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        print(printable(text))


def one_line(memory: Memory, *, whole: bool = False) -> str:
    who = memory.subject if memory.driven else memory.speaker or memory.source_role
    text = " ".join(memory.content.split())
    if not whole and len(text) > _EXCERPT:
        text = text[: _EXCERPT - 1] + "…"
    flags = [memory.type, *(["pinned"] if memory.pinned else []), *({memory.status} - {"active"})]
    day = (memory.said_at or memory.when).date()
    return printable(f"{memory.id}  {day}  [{', '.join(flags)}]  {f'{who}: ' if who else ''}{text}")


def show_one(memory: Memory, as_json: bool) -> None:
    record = memory.to_dict()
    lines = [f"{name}: {value}" for name, value in record.items() if value and name != "content"]
    report(record, "\n".join([memory.content, "", *lines]), as_json)


def show_all(memories: Sequence[Memory], as_json: bool, *, whole: bool = False) -> None:
    if as_json:
        print_json([memory.to_dict() for memory in memories])
    elif memories:
        print("\n".join(one_line(memory, whole=whole) for memory in memories))
    else:
        note("No memories.")
