"""The chat that ends the demo: a fact changes, and something is asked that was never said."""

from ..inference.registry import SHIPPED
from ..kernel import Answer, Kernel, Model
from ..kernel.session import Session

REFERENCE = SHIPPED / "reference"
SESSIONS = (
    ("My gym locker is 4417.", "My sister Ingrid lives in Tromsø."),
    ("They gave me a new gym locker today, it's 2580.",),
    ("Where does my sister live?", "What is my gym locker number?", "What is my passport number?"),
)


def ends_well(model: Model) -> bool:
    """Whether it follows the change, and declines rather than guess."""
    answers: list[Answer] = []
    with Kernel.open(":memory:", embedder=None) as kernel:
        for lines in SESSIONS:
            session = Session(kernel)
            answers += [session.turn(line, model).answer for line in lines]
    *_, locker, passport = answers
    return "2580" in locker.text and "4417" not in locker.text and passport.refused
