"""Consent by button: the lists that a turn's `memory` event offers."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import Field

from ..runtime import offers
from ..runtime.events import Managed
from ..runtime.settings import Name, Strict
from . import bodies
from .bodies import returns
from .requests import InScope

router = APIRouter()  # Part of the memory's routes.


class Refusal(Strict):
    id: Name = Field(description="The offer's.")


class Consent(Refusal):
    labels: list[Name] | None = Field(
        default=None, description="Exactly these entries. Null: those proposed."
    )


@router.get("/offer", responses=returns(bodies.OpenOffer))
def show(id: Name, context: InScope) -> dict[str, Any]:
    """An offer stays open across restarts, until it is answered or a turn that names it moves on."""
    with context.store() as store:
        return {"offer": offers.show(store, id)}


@router.post("/offer/accept", responses=returns(Managed))
def accept(consent: Consent, context: InScope) -> dict[str, Any]:
    """Erase or pin what was listed. An offer that is no longer open gets 404."""
    with context.store() as store:
        if (offer := offers.show(store, consent.id)) and offer["action"] == "pin":
            context.writable_store().close()
        return asdict(offers.accept(store, consent.id, consent.labels))


@router.post("/offer/decline", responses=returns(Managed))
def decline(refusal: Refusal, context: InScope) -> dict[str, Any]:
    with context.store() as store:
        return asdict(offers.decline(store, refusal.id))
