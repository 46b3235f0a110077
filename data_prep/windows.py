"""Training windows, each shared by several questions.

A window is the union of its questions' own top hits. It is trimmed to the budget first and labelled
afterwards, so that no example loses its answer.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from ..kernel import Kernel, Limits, Memory, Window
from .conversation import GENERAL, Conversation, Question
from .grouping import group_questions, interleave, pair_twins
from .labels import Example, Labeller
from .lessons import Lesson, without_cut_answers
from .names import Names, draw_names, rename_memory, wrong_speaker
from .recent import add_recent_turns
from .recipe import Recipe
from .synthetic.chats import general_turns
from .words import topic_of

EVIDENCE_ROOM = 0.75  # Of a window. The rest is left to hits that answer nothing, as in a real page.
TRAP_ROOM = 0.75  # Of the faults. The rest is left to withheld answers.
DECOYS = 3  # A withheld question needs one of its best remaining hits loaded, so that its topic is around.
LONGEST_ANSWER = 30  # Words.


@dataclass
class Mix:
    """A running count, which steers the share of faults across windows."""

    fault_share: float
    faults: int = 0
    rows: int = 0

    def count(self, examples: Sequence[Example]) -> None:
        self.faults += sum(example.topic is not None for example in examples)
        self.rows += len(examples)

    @property
    def wants_fault(self) -> bool:
        return self.faults + 0.5 < self.fault_share * (self.rows + 1)

    @property
    def lacks_faults(self) -> bool:
        """Sound faults have run so short that spare answers would only dilute them."""
        return self.faults + 2 < (self.fault_share - 0.04) * self.rows


class SharedWindows:
    def __init__(
        self, conversation: Conversation, kernel: Kernel, recipe: Recipe, limits: Limits, mix: Mix
    ) -> None:
        self.conversation, self.kernel, self.recipe, self.limits = conversation, kernel, recipe, limits
        self.mix, self.today = mix, conversation.today
        self.rng = Random(f"{recipe.seed}:{conversation.id}")
        self.labeller = Labeller(conversation)
        self.memories = {memory.id: memory for memory in conversation.memories}
        self.speakers = sorted({memory.speaker for memory in conversation.memories if memory.speaker})
        # Only generated chats have these. They alone get recent turns, being chats with an assistant.
        self.general = [question for question in conversation.questions if question.category == GENERAL]
        cited = {id for question in conversation.questions for id in question.evidence}
        self.costs = {id: kernel.pack([self.memories[id]], 1, 10**9).tokens for id in cited}
        self.questions = self._teachable(conversation.questions)
        self.hits = {
            question.index: kernel.rank(question.text, limits.memories, today=self.today)
            for question in self.questions
        }
        self.uses: Counter[tuple[int, bool]] = Counter()  # By question, and by whether it was a fault.

    def lessons(self, passes: int, *, and_empty: bool = False) -> Iterator[Lesson]:
        """In each pass, every question is asked once, in new company."""
        # The other questions join once the window is packed, and most faults are among them.
        grouped = min(0.75, 1.05 - self.recipe.fault_share)
        size = max(1, round(grouped * self.recipe.questions_per_window))
        for _ in range(passes):
            for group in group_questions(
                pair_twins(self._thin_traps()), self.hits, size, self._fits, self.rng
            ):
                if (lesson := without_cut_answers(self._lesson(group))).examples:
                    yield lesson
        if and_empty:
            yield self._empty_memory()

    def _empty_memory(self) -> Lesson:
        """Nothing is remembered yet: a personal question faults, and anything else does not."""
        personal = (
            self.rng.sample(self.questions, min(len(self.questions), 3)) if self.mix.fault_share else []
        )
        examples = self._label([*personal, *general_turns(4, self.rng)], [])
        self.mix.count(examples)
        return Lesson(self.kernel.pack([]), examples)

    def _lesson(self, group: list[Question]) -> Lesson:
        recent: list[Memory] = []
        if self.general and self.rng.random() < 0.5:
            recent, group = add_recent_turns(self.conversation, group, self.rng)
        evidence = [self.memories[id] for question in group for id in question.evidence]
        hits = interleave([self.hits[question.index] for question in group])
        shown = {memory.id for memory in recent}
        ranked = [memory for memory in interleave([evidence + hits]) if memory.id not in shown]
        ranked = ranked[: 2 * self.limits.memories]
        names = draw_names(
            self.speakers, self.recipe, self.rng, " ".join(memory.content for memory in ranked)
        )
        window = self._pack(ranked, names, self.limits.memories, self.limits.tokens, recent)

        loaded = [self.memories.get(memory.id, memory) for memory in (*window.memories, *window.recent)]
        examples = self._label(group, loaded)
        self._record(examples)
        self._top_up(examples, loaded)
        if self.limits.reloads and self.rng.random() < self.recipe.reload_share:
            examples += self._reload_round(examples, window, loaded, names)
        return Lesson(window, self.rng.sample(examples, len(examples)), names)

    def _top_up(self, examples: list[Example], loaded: list[Memory]) -> None:
        """Add what else the window can teach, since a question costs far less than a window."""
        asked = {example.question.index for example in examples}
        others = self._label([question for question in self.questions if question.index not in asked], loaded)
        others.sort(key=lambda other: self.uses[other.question.index, bool(other.topic)] + self.rng.random())
        ids = {memory.id for memory in loaded}
        faults = (other for other in others if other.topic and self._is_withheld_in_context(other, ids))
        answers = (other for other in others if not other.topic)
        swaps = iter(self._swaps(examples, loaded))
        general = iter(self._general())
        while len(examples) < self.recipe.questions_per_window:
            extra = next(general, None)
            if not extra and self.mix.wants_fault:
                extra = next(swaps, None) or next(faults, None)
            if not extra and not self.mix.lacks_faults:
                extra = next(answers, None)
            if not extra:
                return
            examples.append(extra)
            self._record([extra])

    def _is_withheld_in_context(self, example: Example, loaded: set[str]) -> bool:
        question = example.question
        if question.answer is None:
            return False  # A trap is only taught beside its twin.
        if example.kind == "missing_link":
            return True
        return any(memory.id in loaded for memory in self._decoys[question.index])

    @cached_property
    def _decoys(self) -> dict[int, list[Memory]]:
        """What would be paged for each question if its answer had never been said."""
        return {
            question.index: self.kernel.rank(question.text, DECOYS, exclude=giveaways, today=self.today)
            for question in self.questions
            if (giveaways := self.labeller.giveaways(question))
        }

    def _swaps(self, examples: list[Example], loaded: list[Memory]) -> list[Example]:
        baits = {id for example in examples if example.topic for id in example.question.evidence}
        swapped = (
            wrong_speaker(example.question, self.speakers, loaded)
            for example in examples
            if baits.isdisjoint(example.question.evidence) and self.rng.random() < self.recipe.swap_share
        )
        return [Example(question, "swapped", topic_of(question.text)) for question in swapped if question]

    def _general(self) -> list[Example]:
        """A few also go on other people's conversations, so that a window's look does not decide."""
        count = self.rng.randint(1, 3) if self.general else self.rng.random() < 0.1
        return self._label(general_turns(count, self.rng), []) if self.recipe.synthetic_chats else []

    def _reload_round(
        self, examples: list[Example], window: Window, loaded: list[Memory], names: Names
    ) -> list[Example]:
        """One question that is answered after its reload and one that still is not, where there are such."""
        # Answered questions take part, because the model also faults wrongly and should then think again.
        candidates = [example for example in examples if example.kind not in ("chat", "general")]
        candidates.sort(key=lambda example: (example.topic is None) + 2 * self.rng.random())
        found: dict[str, Example] = {}
        for example in candidates:
            question = example.question
            if ("reload_fault" if question.answer is None else "reload_answer") in found:
                continue
            topic = example.topic or (question.topics or [topic_of(question.text)])[0]
            reload = self.kernel.reload(question.text, topic, [window], self.limits, today=self.today)
            if names:
                reload = self._pack(
                    reload.memories, names, self.limits.reload_memories, self.limits.reload_tokens
                )
            if reload.memories and (after := self.labeller.label_reload(question, loaded, reload)):
                found.setdefault(after.kind, after)
        self.mix.count(list(found.values()))
        return list(found.values())

    def _teachable(self, questions: Sequence[Question]) -> list[Question]:
        # Where the errata dispute who said what, the trap made from that message is in doubt as well.
        doubted = {id for question in questions if question.disputed for id in question.evidence}

        def sound(question: Question) -> bool:
            if question.category == GENERAL or question.disputed:
                return False
            if len(question.evidence) > 1 and not self._fits(set(question.evidence), room=0.5):
                return False
            if question.answer is None:
                taught = self.recipe.speaker_traps or not self._names_another_speaker(question)
                return taught and doubted.isdisjoint(question.evidence)
            return bool(question.evidence) and len(question.answer.split()) <= LONGEST_ANSWER

        # LoCoMo asks some questions twice, and a few of them once with an answer and once as a trap.
        answered = {question.text for question in questions if question.answer}
        kept = (q for q in questions if sound(q) and (q.answer or q.text not in answered))
        return list({question.text: question for question in kept}.values())

    def _names_another_speaker(self, trap: Question) -> bool:
        baited = {self.memories[id].speaker for id in trap.evidence}
        return any(speaker in trap.text for speaker in self.speakers if speaker not in baited)

    def _thin_traps(self) -> list[Question]:
        """Leave out some unanswerable questions if they alone would exceed the share of faults."""
        traps = sum(question.answer is None for question in self.questions)
        odds = self.mix.fault_share / (1 - self.mix.fault_share)
        room = TRAP_ROOM * odds * (len(self.questions) - traps + len(self.general))
        return [q for q in self.questions if q.answer is not None or self.rng.random() * traps < room]

    def _fits(self, evidence: set[str], room: float = EVIDENCE_ROOM) -> bool:
        tokens = sum(self.costs[id] for id in evidence)
        return len(evidence) <= room * self.limits.memories and tokens <= room * self.limits.tokens

    def _pack(
        self, ranked: Sequence[Memory], names: Names, limit: int, budget: int, recent: Sequence[Memory] = ()
    ) -> Window:
        return self.kernel.pack(
            [rename_memory(memory, names) for memory in ranked], limit, budget, recent=recent
        )

    def _label(self, questions: Sequence[Question], loaded: Sequence[Memory]) -> list[Example]:
        return [example for question in questions if (example := self.labeller.label(question, loaded))]

    def _record(self, examples: Sequence[Example]) -> None:
        self.mix.count(examples)
        self.uses.update(
            (e.question.index, bool(e.topic)) for e in examples if e.question.category != GENERAL
        )
