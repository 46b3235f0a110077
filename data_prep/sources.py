"""From each source of training data to its windows, as lists of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..kernel import Handler, Kernel, Profile
from ..kernel.paging.models import Embedder
from .conversation import Conversation, open_conversation
from .lessons import SYNTHETIC, Lesson, Row, own_windows, whole_window, with_calculator, with_highlights
from .people.scene_files import Person
from .recipe import Recipe
from .scenes import SceneWindows
from .windows import Mix, SharedWindows

EMPTY_EVERY = 6  # One generated chat in so many is also asked with nothing remembered.
# One window of sums in so many has no calculator, so that the model calls it only if offered.
UNAIDED_EVERY = 4

Windows = Iterator[list[Row]]


@dataclass(frozen=True)
class Sources:
    recipe: Recipe
    profile: Profile
    embedder: Embedder | str | None
    advance: Callable[[int], None]  # By so many messages.
    shared: bool  # For training. In validation each question has the window that chat would page.

    def conversations(self, sources: Sequence[Conversation], *, generated: bool) -> Windows:
        recipe, limits, mix = self.recipe, self.profile.limits, Mix(self.recipe.fault_share)
        for number, source in enumerate(sources):
            with self._opened(source) as kernel:
                if not self.shared:
                    lessons = own_windows(source, kernel, limits)
                elif generated:  # A new chat costs nothing, so these are not regrouped.
                    lessons = SharedWindows(source, kernel, recipe, limits, mix).lessons(
                        passes=1, and_empty=number % EMPTY_EVERY == 0
                    )
                else:
                    lessons = SharedWindows(source, kernel, recipe, limits, mix).lessons(recipe.passes)
                yield from _rows(lessons, source, kernel, SYNTHETIC if generated else source.id)

    def people(self, people: Sequence[Person]) -> Windows:
        for person in people:
            with self._opened(person.conversation) as kernel:
                windows = SceneWindows(person, kernel, self.recipe, self.profile.limits)
                lessons = windows.lessons() if self.shared else windows.own_windows()
                yield from _rows(lessons, person.conversation, kernel, SYNTHETIC)

    def short_chats(
        self, sources: Sequence[Conversation], handler: Handler | None = None, name: str = SYNTHETIC
    ) -> Windows:
        for number, source in enumerate(sources):
            with open_conversation(source, embedder=None, profile=self.profile) as kernel:
                lesson = replace(whole_window(source, kernel, self.profile.limits), brief=source.brief)
                lesson = with_highlights(lesson, kernel, source.today)
            if handler and number % UNAIDED_EVERY:
                lesson = with_calculator(lesson, handler)
            if lesson.examples:
                yield list(lesson.rows(name, source.id, source.today))

    @contextmanager
    def _opened(self, source: Conversation) -> Iterator[Kernel]:
        with open_conversation(source, embedder=self.embedder, profile=self.profile) as kernel:
            yield kernel
        self.advance(len(source.memories))


def _rows(lessons: Iterable[Lesson], source: Conversation, kernel: Kernel, name: str) -> Windows:
    for place, lesson in enumerate(lessons):
        lesson = with_highlights(replace(lesson, brief=lesson.brief or source.brief), kernel, source.today)
        yield list(lesson.rows(name, f"{source.id}/{place}", source.today))
