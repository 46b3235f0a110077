"""What can happen in a generated chat. Each plot adds a few turns to a draft, and questions about them."""

from dataclasses import replace
from datetime import date, timedelta

from ...kernel.text.dates import write_day
from ..conversation import GENERAL, Question
from .draft import Draft
from .wording import Fact

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def plant_fact(draft: Draft) -> None:
    """A fact, often with a look-alike that is also told, and a near miss that never is."""
    fact = draft.rng.choice(draft.wording.facts)
    if (subject := draft.claim(fact.thing, fact.subjects)) is None:
        return
    session, last = draft.any_session(), len(draft.times) - 1
    told = draft.ask(tell(draft, fact, subject, session))
    if draft.rng.random() < 0.35 and (other := draft.claim(fact.thing, fact.subjects)):
        alike = tell(draft, fact, other)
        draft.ask(replace(alike, twin=told.index, follow_up=_follow_up(draft, fact.subjects, other)))
    if draft.rng.random() < 0.7:
        miss = near_miss(draft, fact, subject, told)
        if miss and draft.rng.random() < 0.2:
            # Having been asked is not the same as having been answered. A refusal is never paged.
            draft.exchange(draft.any_session(), miss.text, None)
    if session < last and draft.rng.random() < 0.2:
        draft.exchange(last, told.text, draft.rng.choice([told.reply, None]))


def tell(
    draft: Draft, fact: Fact, subject: str, session: int | None = None, *, acknowledged: bool = True
) -> Question:
    """Have the user state a fact. Return the question that it answers."""
    value = draft.wording.value(fact.values, draft.rng)
    said, noted = _exchange(draft, fact, subject, value)
    session = draft.any_session() if session is None else session
    turn = draft.exchange(session, said, noted if acknowledged else None)
    reply = fill(fact.reply, fact, subject, v=value)
    return replace(
        _unanswered(draft, fact, subject), answer=value, category="fact", evidence=(turn,), reply=reply
    )


def near_miss(draft: Draft, fact: Fact, subject: str, twin: Question) -> Question | None:
    """Ask the same about another subject, or something else about the same subject."""
    related = draft.wording.related(fact)
    if related and (not subject or draft.rng.random() < 0.3):
        fact = draft.rng.choice(related)
        missed, follow_up = draft.claim(fact.thing, fact.subjects, subject), None
    else:
        missed = draft.claim(fact.thing, fact.subjects)
        follow_up = _follow_up(draft, fact.subjects, missed) if missed else None
    if missed is None:
        return None
    question = _unanswered(draft, fact, missed)
    return draft.ask(
        replace(question, category="near-miss", evidence=twin.evidence, twin=twin.index, follow_up=follow_up)
    )


def correct_fact(draft: Draft) -> None:
    """A value that changes, asked both as it is now and as it was then."""
    fact = draft.rng.choice([fact for fact in draft.wording.facts if fact.changes])
    if len(draft.times) < 2 or (subject := draft.claim(fact.thing, fact.subjects)) is None:
        return
    first, second = sorted(draft.rng.sample(range(len(draft.times)), 2))
    old = tell(draft, fact, subject, first)
    while (value := draft.wording.value(fact.values, draft.rng)) == old.answer:
        pass
    reply = fill(fact.reply, fact, subject, v=value)
    said = fill(draft.pick("correct"), fact, subject, v=value, old=old.answer)
    turn = draft.exchange(second, said, draft.pick("acknowledge").format(reply=reply))
    both = replace(old, evidence=(*old.evidence, turn))

    now = draft.rng.choice([old.text, fill(draft.pick("ask_now"), fact, subject)])
    draft.ask(replace(both, text=now, answer=value, category="now", reply=reply))
    then = fill(draft.pick("ask_then"), fact, subject, day=write_day(draft.day(first)))
    reply = fill(draft.pick("reply_then"), fact, subject, v=old.answer)
    draft.ask(replace(both, text=then, category="then", reply=reply))


def date_event(draft: Draft) -> None:
    """Something that happened "yesterday" or "last month", asked for by its date."""
    event = draft.rng.choice(draft.wording.events)
    if (subject := draft.claim(event.do, event.subjects)) is None:
        return

    def asking(x: str) -> Question:
        do, did = event.do.format(x=x), event.did.format(x=x)
        words = " ".join([word for word in did.split() if word not in ("my", "the", "a", "for")][:6])
        return Question(0, draft.pick("ask_event").format(do=do, did=did), None, "near-miss", topics=(words,))

    session, did = draft.any_session(), event.did.format(x=subject)
    when, preposition, resolved = _relative_date(draft, draft.day(session))
    said = draft.pick("tell_event").format(did=did, when=when)
    evidence = (draft.exchange(session, said[0].upper() + said[1:], draft.pick("react")),)
    reply = f"You {did.replace(' my ', ' your ')} {preposition} {resolved}."
    told = draft.ask(
        replace(asking(subject), answer=resolved, category="temporal", evidence=evidence, reply=reply)
    )
    if draft.rng.random() < 0.5 and (missed := draft.claim(event.do, event.subjects)):
        draft.ask(replace(asking(missed), evidence=evidence, twin=told.index))


def link_facts(draft: Draft) -> None:
    """A question that takes two messages to answer. Sometimes the second is about someone else."""
    chain = draft.rng.choice(draft.wording.chains)
    if (x := draft.claim("{x}'s name", chain.subjects)) is None:
        return
    name, stranger = (draft.wording.value("person", draft.rng) for _ in range(2))
    if not (draft.claim("person", "", name) and draft.claim("person", "", stranger)):
        return
    complete, value = draft.rng.random() < 0.55, draft.wording.value(chain.values, draft.rng)
    introduction = draft.pick("introduce").format(x=x, name=name)
    link = chain.say.format(name=name if complete else stranger, v=value)
    evidence = tuple(draft.exchange(draft.any_session(), said, None) for said in (introduction, link))

    named = Question(
        0, f"Who is my {x}?", name, "fact", evidence[:1], f"Your {x} is {name}.", (f"{x}'s name",)
    )
    twin = draft.ask(named).index
    second = chain.topic.format(name=name)
    question = Question(0, chain.ask.format(x=x), None, "missing-link", evidence, topics=(second,), twin=twin)
    if complete:
        reply, topics = chain.reply.format(x=x, name=name, v=value), (*named.topics, second)
        question = replace(
            question, answer=value, category="multi-hop", reply=reply, topics=topics, twin=None
        )
    draft.ask(question)


def ask_unknown(draft: Draft) -> None:
    """A personal question on something that never came up."""
    fact = draft.rng.choice(draft.wording.facts)
    if (subject := draft.claim(fact.thing, fact.subjects)) is not None:
        draft.ask(_unanswered(draft, fact, subject))


def chatter(draft: Draft) -> None:
    """Filler: an exchange that answers nothing."""
    said, reply = draft.turn(draft.wording.small_talk + draft.wording.tasks)
    draft.exchange(draft.any_session(), said, reply)


def general_turn(draft: Draft) -> Question:
    """A task, a greeting or a piece of news. None of them needs a memory."""
    sort = draft.rng.random()
    if sort >= 0.7:
        return statement(draft)
    said, reply = draft.rng.choice(draft.wording.tasks if sort < 0.45 else draft.wording.small_talk)
    return Question(0, said, reply, GENERAL, small_talk=sort >= 0.45)


def statement(draft: Draft) -> Question:
    """The user tells a new fact. It names the same things as a question would, and must not fault."""
    fact = draft.rng.choice(draft.wording.facts)
    subject = draft.rng.choice(draft.wording.subjects[fact.subjects].names)
    said, reply = _exchange(draft, fact, subject, draft.wording.value(fact.values, draft.rng))
    return Question(0, said, reply, GENERAL, small_talk=True)


def _exchange(draft: Draft, fact: Fact, subject: str, value: str) -> tuple[str, str]:
    parts = [fill(template(draft, fact, "say"), fact, subject, v=value)]
    if draft.rng.random() < 0.3:
        parts.insert(0, draft.pick("openers"))
    if draft.rng.random() < 0.3:
        parts.append(draft.pick("closers"))
    return " ".join(parts), draft.pick("acknowledge").format(reply=fill(fact.reply, fact, subject, v=value))


def _unanswered(draft: Draft, fact: Fact, subject: str) -> Question:
    text = fill(template(draft, fact, "ask"), fact, subject)
    if draft.rng.random() < 0.1:  # As people type in a hurry.
        text = text.lower().rstrip("?.")
    return Question(0, text, None, "unknown", topics=(topic(fact, subject),))


def topic(fact: Fact, subject: str) -> str:
    thing = fact.thing.format(x=subject)
    return thing if " " in thing else f"my {thing}"


def template(draft: Draft, fact: Fact, use: str) -> str:
    own: list[str] = getattr(fact, use)
    shared = not own or (fact.generic and draft.rng.random() < 0.45)
    return draft.pick(use) if shared else draft.rng.choice(own)


def fill(wording: str, fact: Fact, subject: str, **slots: object) -> str:
    return wording.format(x=subject, thing=fact.thing.format(x=subject), **slots)


def _follow_up(draft: Draft, subjects: str, subject: str) -> str:
    return draft.pick("follow_up").format(x=f"{draft.wording.subjects[subjects].article} {subject}".strip())


def _relative_date(draft: Draft, day: date) -> tuple[str, str, str]:
    """A phrase said on `day`, and the date that it means, with the preposition that the date takes."""
    back = draft.rng.randint(1, 7)
    weekday = f"last {WEEKDAYS[(day.weekday() - back) % 7]}"
    days = {
        "today": 0,
        "yesterday": 1,
        "last night": 1,
        "two days ago": 2,
        "three days ago": 3,
        weekday: back,
    }
    choices = [(phrase, "on", write_day(day - timedelta(days=count))) for phrase, count in days.items()]
    choices.append(("last month", "in", f"{day.replace(day=1) - timedelta(days=1):%B %Y}"))
    choices.append(("last year", "in", str(day.year - 1)))
    return draft.rng.choice(choices)
