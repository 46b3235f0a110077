"""A window for each scene of a made-up person, shared by all that is asked in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from ..kernel import Kernel, Limits, Memory, Window
from ..kernel.protocol import REFUSAL
from ..kernel.text.distances import Distances
from .conversation import GENERAL, Question
from .labels import Example, tells
from .lessons import Lesson, without_cut_answers
from .people.scene_files import Person, Scene, standalone
from .recipe import Recipe
from .synthetic.wording import training_wording
from .words import topic_of

_WITHHELD = 0.25  # Of windows, those that lack one of the scene's messages.
_STRANGER = 0.5  # Those that also hold a message from another scene, as a paged one would.
_MID_CHAT = 0.25  # Those with recent turns, beside all that have a follow-up.
_BRIEF = 0.06  # Those that ask for short answers.
_SELF_CONTAINED = ("plain", "chain")  # Without its last evidence, no older value could answer one of these.


@dataclass
class SceneWindows:
    person: Person
    kernel: Kernel
    recipe: Recipe
    limits: Limits

    def lessons(self) -> Iterator[Lesson]:
        rng = Random(f"{self.recipe.seed}:{self.person.id}")
        for scene in self.person.scenes:
            if (lesson := without_cut_answers(self._lesson(scene, rng))).examples:
                yield lesson

    def own_windows(self) -> Iterator[Lesson]:
        """Each question on the window that chat would page for it. Validation uses these."""
        for question in standalone(self.person).questions:
            window = self.kernel.page(
                question.text, self.limits.memories, self.limits.tokens, today=self.person.today
            )
            if example := _label(question, window.memories, None):
                yield Lesson(window, [example])

    def _lesson(self, scene: Scene, rng: Random) -> Lesson:
        today, questions = self.person.today, list(scene.questions)
        withheld = _withheld(scene, rng)
        memories = [memory for memory in scene.memories if memory is not withheld]
        recent = _recent_turns(questions, memories, withheld, rng)
        if rng.random() < _STRANGER:
            ranked = self.kernel.rank(rng.choice(questions).text, 8, today=today)
            memories += [memory for memory in ranked if memory not in scene.memories][:1]

        dated = [question for question in questions if question.category == "distance"]
        lead = rng.choice(dated) if dated else None
        memories.sort(key=lambda memory: not (lead and memory.id in lead.evidence))
        window = self.kernel.pack(
            memories,
            self.limits.memories,
            self.limits.tokens,
            recent=recent,
            question=lead.text if lead else "",
            today=today,
        )
        loaded = [*window.memories, *window.recent]
        examples = [
            example
            for question in questions
            if (example := _label(question, loaded, withheld)) and self._can_copy(example, window)
        ]
        if self.limits.reloads and rng.random() < self.recipe.reload_share * (3 if withheld else 0.5):
            examples += self._reload_round(examples, window, rng)
        if brief := rng.random() < _BRIEF:
            examples = [replace(each, question=replace(each.question, reply=None)) for each in examples]
        return Lesson(window, examples, brief=brief)

    def _can_copy(self, example: Example, window: Window) -> bool:
        """A distance is copied, never calculated, so it must stand in the window or in its highlight."""
        question = example.question
        if question.category != "distance":
            return True
        shown = self.kernel.highlight(window, question.text, today=self.person.today)
        return f" {question.answer}" in f"{shown.text} {shown.highlight}".replace("(", " ")

    def _reload_round(self, examples: Sequence[Example], window: Window, rng: Random) -> list[Example]:
        """One question that its reload answers, or that was answerable all along, and one that stays not."""
        asked = [each for each in rng.sample(examples, len(examples)) if each.question.category != GENERAL]
        asked.sort(key=lambda each: each.topic is None)
        found: dict[bool, Example] = {}
        for example in asked:
            question = example.question
            if (question.answer is None) in found or Distances.asked(question.text, None):
                continue
            topic = example.topic or topic_of(question.text)
            reload = self.kernel.reload(question.text, topic, [window], self.limits, today=self.person.today)
            after = _label(question, [*window.memories, *window.recent, *reload.memories], None)
            if reload.memories and after:
                kind = "reload_fault" if after.topic else "reload_answer"
                found[question.answer is None] = replace(after, kind=kind, reloads=(reload,))
        return list(found.values())


def _withheld(scene: Scene, rng: Random) -> Memory | None:
    """The second link of a chain if there is one, because chains are few."""
    chains = [each for each in scene.questions if each.category == "chain" and len(each.evidence) > 1]
    options = chains or [question for question in scene.questions if question.category == "plain"]
    if not options or rng.random() >= _WITHHELD * (1.5 if chains else 0.5):
        return None
    last = rng.choice(options).evidence[-1]
    return next(memory for memory in scene.memories if memory.id == last)


def _label(question: Question, loaded: Sequence[Memory], withheld: Memory | None) -> Example | None:
    """None where neither an answer nor a fault is surely right."""
    if question.category == GENERAL:
        return Example(question, "chat" if question.small_talk else "general")
    by_id = {memory.id: memory for memory in loaded}
    missing = [id for id in question.evidence if id not in by_id]
    topic = (question.topics or [topic_of(question.text)])[0]
    if question.answer is None:
        return None if missing else Example(question, question.category.replace("-", "_"), topic)
    if not missing:
        return Example(question, "answer")
    if not withheld or missing != [withheld.id] or question.category not in _SELF_CONTAINED:
        return None
    if withheld.id != question.evidence[-1] or any(tells(memory, question) for memory in loaded):
        return None
    if len(question.evidence) == 1:
        return Example(question, "withheld", topic)
    link = by_id[question.evidence[0]].content
    names = [word for word in topic_of(link, 99).split() if word.istitle() and word in withheld.content]
    return Example(question, "missing_link", " ".join(dict.fromkeys([*names[:2], *topic.split()])))


def _recent_turns(
    questions: list[Question], memories: list[Memory], withheld: Memory | None, rng: Random
) -> list[Memory]:
    """The last exchanges of a chat under way. What is said in them leaves `questions` and `memories`."""
    by_index = {question.index: question for question in questions}
    lead = next((by_index.get(each.twin or -1) for each in questions if each.category == "follow-up"), None)
    if lead and withheld and withheld.id in lead.evidence:
        lead = None
    # Only one follow-up can come next.
    questions[:] = [each for each in questions if each.twin is None or (lead and each.twin == lead.index)]
    if not lead and rng.random() >= _MID_CHAT:
        return []

    turns: list[Memory] = []

    def say(role: str, text: str) -> None:
        turns.append(Memory(text, id=f"recent-{len(turns)}", source_role=role))

    if rng.random() < 0.5 and memories[-1].source_role == "user" and not _has_dates(questions):
        turns.append(memories.pop())  # It was told a moment ago, and so is in the turns and not in the page.
        say("assistant", rng.choice(training_wording().wordings["react"]))
    others = [each for each in questions if not withheld or withheld.id not in each.evidence]
    if last := lead or (others and (not turns or rng.random() < 0.4) and rng.choice(others)):
        questions.remove(last)
        say("user", last.text)
        say("assistant", last.reply or last.answer or REFUSAL)
    return turns


def _has_dates(questions: Sequence[Question]) -> bool:
    """A recent turn is shown without its day."""
    return any(question.category in ("distance", "order", "day") for question in questions)
