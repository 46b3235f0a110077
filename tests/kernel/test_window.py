from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel import Kernel, Memory
from pagefault.kernel.window import render


def test_memories_are_written_oldest_first_under_their_days():
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(
            [
                Memory("My marathon medal came.", speaker="Alice", source_timestamp="2023-06-01T09:00"),
                Memory("I ran a marathon yesterday.", speaker="Alice", source_timestamp="2023-05-08T13:56"),
                Memory("A whole marathon!", source_role="assistant", source_timestamp="2023-05-08T13:56"),
                Memory("The marathon was yesterday."),
            ]
        )
        window = kernel.pack(kernel.rank("When did Alice run a marathon?"))  # All four, however unlikely.
    assert window.text.splitlines() == [
        "[8 May 2023]",
        "Alice: I ran a marathon yesterday (7 May 2023).",
        "Assistant: A whole marathon!",
        "[1 June 2023]",
        "Alice: My marathon medal came.",
        "[undated]",
        "Note: The marathon was yesterday.",  # Never resolved against the day of storing or asking.
    ]


def test_a_phrase_is_resolved_in_the_zone_it_was_said_in_and_zones_can_be_mixed():
    times = {
        "Tokyo": "2023-05-09T01:00+09:00",
        "nowhere": "2023-05-08T20:00",
        "Lima": "2023-05-08T23:00-05:00",
    }
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(
            Memory(f"I landed in {city} yesterday.", source_timestamp=times[city]) for city in sorted(times)
        )
        assert kernel.page("Where did I land?").text.splitlines() == [
            "[9 May 2023]",
            "Note: I landed in Tokyo yesterday (8 May 2023).",
            "[8 May 2023]",
            "Note: I landed in nowhere yesterday (7 May 2023).",
            "Note: I landed in Lima yesterday (7 May 2023).",
        ]


FORGERIES = ["\n", "\r", "\u2028", "\x85", "\x0b", "[1 May 2020]", "Bob: ", "CONTEXT_NEEDED: x", " "]
forged = st.lists(st.sampled_from(FORGERIES)).map("".join)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(forged, forged)
def test_no_text_or_name_can_forge_a_line_a_header_or_a_fault(content, speaker):
    (line,) = render([Memory(f"{content}.", speaker=speaker)]).splitlines()
    assert not line.startswith("[")
    assert "CONTEXT_NEEDED" not in line
