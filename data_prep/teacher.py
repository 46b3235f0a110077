"""From one conversation to its lessons. A window is packed first, and labelled by what it then holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from ..kernel import Handler, Kernel, Limits, Memory, PagefaultError, Window
from ..kernel.prompt import PromptTurn, prompt_format
from ..kernel.protocol import REFUSAL
from .conversation import GENERAL, YES_NO, Conversation, Question
from .grouping import Need, once, shared_ranking, take_group
from .labels import Label, Labeller
from .lessons import Example, Lesson, whole_memories, written_answer
from .mix import Mix
from .recipe import Recipe
from .talk import general_messages, untidy
from .words import topic_of

_SIZES = (0.3, 0.5, 0.75, 1.0, 1.0)  # Of the limit on memories.
_PAGE = 5  # Hits kept for each question.
_MID_CHAT_QUESTIONS = 4  # Few, or a person's follow-ups would leave none to be asked in a first turn.
_DATED = ("distance", "order")  # A window shows distances for one question only.

# Shares of lessons.
_MID_CHAT = 0.1  # Those that go on from an earlier turn, beside all that have a follow-up.
_BRIEF = 0.08  # Those that ask for short answers, where the source has sentences.
_UNAIDED = 0.1  # Those with no calculator, so that the model calls it only if it is offered.
_EMPTY = 0.04  # Those that are followed by one on an empty store.
_GENERAL = 0.7  # Those with a message that needs no memory.
# Shares of questions.
_UNTIDY = 0.3  # Those that are retyped carelessly.
_NEEDLESS_FAULT = 0.03  # The answered ones that are also taught after a fault that found nothing.


@dataclass
class Teacher:
    conversation: Conversation
    kernel: Kernel
    limits: Limits
    recipe: Recipe
    calculator: Handler | None
    rng: Random

    def lessons(self, mix: Mix) -> Iterator[Lesson]:
        """Every question once, in company."""
        drawn = mix.draw(self.conversation.questions, self._labeller, self.rng)
        waiting = [self._need(*each) for each in drawn if self.limits.chat_tokens or not each[0].follows]
        waiting.sort(key=lambda need: bool(need.question.follows))  # Each of those starts a group.
        while waiting:
            yield (lesson := self._next_lesson(waiting))
            if self.rng.random() < _EMPTY and mix.fault_share:
                yield self._on_an_empty_store(lesson)

    def own_windows(self, count: int) -> Iterator[Lesson]:
        """First turns, each on the window that chat would page for it. Validation uses these."""
        asked = [q for q in self.conversation.questions if not q.disputed and not q.follows]
        for question in self.rng.sample(asked, min(count, len(asked))):
            today, limits = self.conversation.today, self.limits
            window = self.kernel.page(question.text, limits.memories, limits.tokens, today=today)
            if example := self._example(question, window, ()):
                lesson = Lesson([example], today, brief=self.conversation.brief)
                yield self._with_calculator(lesson)

    @cached_property
    def _labeller(self) -> Labeller:
        return Labeller(self.conversation)

    @cached_property
    def _memories(self) -> dict[str, Memory]:
        return {memory.id: memory for memory in self.conversation.memories}

    @cached_property
    def _costs(self) -> dict[str, int]:
        """Roughly, with a header each."""
        return {id: self.kernel.count_tokens(memory.content) + 16 for id, memory in self._memories.items()}

    def _need(self, question: Question, withhold: bool) -> Need:
        """For a follow-up, that of the question which its chat starts with."""
        first = question.chat[0]
        banned = (withhold and self._labeller.giveaways(question)) or frozenset()
        hits = self.kernel.rank(first.text, _PAGE, exclude=banned, today=self.conversation.today)
        evidence = [self._memories[id] for id in first.evidence if id not in banned]
        # The best hits hold what the answer must be told from: the old value, or somebody else's.
        rivals = hits[: 2 if first.category == "changed" else 1]
        stale = [old for old, new in sorted(self.conversation.all_changes) if new in first.evidence]
        wanted = once([*evidence, *rivals, *(self._memories[id] for id in stale if id not in banned)])
        return Need(question, wanted, hits, banned)

    def _next_lesson(self, waiting: list[Need]) -> Lesson:
        rng, limits, first = self.rng, self.limits, waiting[-1]
        room = min(limits.memories, max(len(first.wanted), round(rng.choice(_SIZES) * limits.memories)))
        mid_chat = bool(first.question.follows or (limits.chat_tokens and rng.random() < _MID_CHAT))

        def fits(ids: set[str]) -> bool:
            return len(ids) <= room and sum(self._costs[id] for id in ids) <= limits.tokens

        most = self.recipe.questions_per_window
        group = take_group(waiting, min(most, _MID_CHAT_QUESTIONS) if mid_chat else most, fits, rng)
        brief = self.conversation.brief or (not mid_chat and rng.random() < _BRIEF)
        if mid_chat and (first.question.follows or len(group) > 2):
            lesson = self._mid_chat(group, room, brief)
        else:
            lesson = self._first_turn(group, room, brief)
        examples = [
            *lesson.examples,
            *(one for each in lesson.examples for one in self._next_round(each, lesson)),
        ]
        lesson = replace(lesson, examples=list(map(self._retyped, examples)))
        return lesson if rng.random() < _UNAIDED else self._with_calculator(lesson)

    def _first_turn(self, group: list[Need], room: int, brief: bool) -> Lesson:
        """One window for all, in which only the highlight differs."""
        dated = [need.question.text for need in group if need.question.category in _DATED]
        window = self._pack(shared_ranking(group), room, (dated or [group[0].question.text])[0])
        asked = [need.question for need in group] + self._talk(brief)
        examples = (self._example(each, self._highlighted(window, each), ()) for each in asked)
        return Lesson(list(filter(None, examples)), self.conversation.today, brief=brief)

    def _mid_chat(self, group: list[Need], room: int, brief: bool) -> Lesson:
        """The window stays resident, and each question pages what it still lacks."""
        opening, today = group[0].question, self.conversation.today
        start, *followed = opening.follows.chat if opening.follows else [opening]
        earlier: list[PromptTurn] = []

        def answer(question: Question, window: Window) -> None:
            reply = written_answer(question, brief=brief) or REFUSAL
            earlier.append(PromptTurn(question.text, window, today, brief=brief, reply=reply))

        answer(start, self._highlighted(self._pack(shared_ranking(group), room, start.text), start))
        for question in followed:
            answer(question, self._next_page(Need(question), earlier))
        needs = [*(group if opening.follows else group[1:]), *map(Need, self._talk(brief))]
        examples = (self._example(need.question, self._next_page(need, earlier), earlier) for need in needs)
        return Lesson(list(filter(None, examples)), today, earlier, brief=brief)

    def _next_page(self, need: Need, earlier: Sequence[PromptTurn]) -> Window:
        question, today = need.question, self.conversation.today
        recent = [
            Memory(text, f"{role} {number}", source_role=role)
            for number, turn in enumerate(earlier[-2:])
            for role, text in (("user", turn.question), ("assistant", turn.reply))
        ]
        ranked = [*need.wanted, *need.hits[:2]]
        if question.follows:
            page = self.kernel.page(
                question.text, len(recent) + 2, self.limits.tokens, recent=recent, today=today
            )
            ranked = [*(self._memories[id] for id in question.evidence), *page.memories]
        window = self._pack(once(ranked), self.limits.memories, question.text)
        return self._highlighted(replace(window, recent=recent), question)

    def _on_an_empty_store(self, like: Lesson) -> Lesson:
        """Nothing is remembered yet: a personal question faults, and anything else does not."""
        window = self.kernel.pack([])
        asked = [q for q in self.conversation.questions if q.category != GENERAL and not q.follows]
        self.rng.shuffle(asked)
        personal = {question.category == YES_NO: question for question in asked}.values()  # One of each.
        examples = [Example(each, Label("empty", topic_of(each.text)), window) for each in personal]
        examples += [Example(each, Label(GENERAL), window) for each in self.rng.sample(general_messages(), 2)]
        return replace(like, examples=examples, earlier=(), brief=False)

    def _example(self, question: Question, window: Window, earlier: Sequence[PromptTurn]) -> Example | None:
        pages = [*(turn.window for turn in earlier), window]
        if not (label := self._label(question, pages)):
            return None
        shown = f"{window.text} {window.highlight}".replace("(", " ")
        if question.category == "distance" and f" {question.answer}" not in shown:
            return None  # A distance is copied, and never worked out.
        return Example(question, label, window, evidence=self._evidence(question))

    def _label(self, question: Question, pages: Sequence[Window]) -> Label | None:
        """None also for an answer that may have been cut out of a long message."""
        label = self._labeller.label(question, [memory for page in pages for memory in page.memories])
        whole = {memory.id for page in pages for memory in whole_memories(page)}
        return label if label and (label.topic or whole.issuperset(question.evidence)) else None

    def _next_round(self, example: Example, lesson: Lesson) -> Iterator[Example]:
        """After a fault: on what its topic really reloads, or when that finds nothing."""
        question, topic, rng = example.question, example.label.topic, self.rng
        has_last_call = bool(prompt_format(example.window.prompt_version).last_call)
        if not topic:
            chance = self.recipe.reload_share if question.category == GENERAL else _NEEDLESS_FAULT
            if has_last_call and rng.random() < chance:
                yield replace(example, last_call=True)
            return
        # A rescue is the rarer lesson, since most faults have no answer to find.
        if rng.random() >= self.recipe.reload_share * (2 if question.answer else 1):
            return
        if self.limits.reloads and (question.answer or not has_last_call or rng.random() < 0.5):
            pages = [example.window, *(turn.window for turn in lesson.earlier)]
            reload = self.kernel.reload(question.text, topic, pages, self.limits, today=lesson.today)
            if reload.memories:
                if label := self._label(question, [*pages, reload]):
                    label = Label("reload_fault" if label.topic else "reload_answer", label.topic)
                    # Half of the second faults are as the last round shows them.
                    last = bool(label.topic) and has_last_call and rng.random() < 0.5
                    yield replace(example, label=label, reloads=(reload,), last_call=last)
                return
        if has_last_call:
            yield replace(example, label=Label("last_call", topic), last_call=True)

    def _with_calculator(self, lesson: Lesson) -> Lesson:
        """A sum then takes two rounds: the call, and the answer."""
        if not (calculator := self.calculator):
            return lesson
        examples = []
        for each in lesson.examples:
            if each.label.topic or each.last_call or not (calculation := each.question.calculation):
                examples.append(each)
                continue
            result, problem = calculator.handle(calculation)
            if problem:
                raise PagefaultError(f"The calculator cannot do {calculation!r}: {problem}")
            examples.append(replace(each, label=Label("calc_call", calculation), marker=calculator.marker))
            examples.append(replace(each, label=Label("calc_answer"), results=(result,)))
        return replace(lesson, examples=examples, usages=(calculator.usage,))

    def _talk(self, brief: bool) -> list[Question]:
        """Advice, news or a task: the person's own, or anybody's."""
        if brief or self.rng.random() >= _GENERAL:
            return []
        own = [question for question in self.conversation.questions if question.category == GENERAL]
        return [self.rng.choice(own if own and self.rng.random() < 0.8 else general_messages())]

    def _retyped(self, example: Example) -> Example:
        if self.conversation.messy or self.rng.random() >= _UNTIDY:
            return example
        return replace(
            example, question=replace(example.question, text=untidy(example.question.text, self.rng))
        )

    def _evidence(self, question: Question) -> Window | None:
        if not question.answer or self.conversation.brief:
            return None
        ids = dict.fromkeys(id for each in question.chat for id in each.evidence)
        return self._pack([self._memories[id] for id in ids], len(ids), question.text)

    def _pack(self, ranked: Sequence[Memory], limit: int, question: str) -> Window:
        today = self.conversation.today
        return self.kernel.pack(ranked, limit, self.limits.tokens, question=question, today=today)

    def _highlighted(self, window: Window, question: Question) -> Window:
        return self.kernel.highlight(window, question.text, today=self.conversation.today)
