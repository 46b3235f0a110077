"""A program that was written against the release keeps working."""

import importlib
from inspect import signature
from types import SimpleNamespace

import pytest
from release import surface
from release.scenes import pinned

from pagefault.kernel import Limits

NAMES = pinned("names")


@pytest.mark.parametrize("module", NAMES)
def test_released_names_are_where_they_were(module):
    assert list(surface.broken_names(importlib.import_module(module), NAMES[module])) == []


def test_released_commands_take_what_they_took():
    assert list(surface.broken_inputs(pinned("commands"), surface.commands())) == []


def test_released_routes_take_what_they_took():
    assert list(surface.broken_inputs(pinned("routes"), surface.routes())) == []


@pytest.mark.parametrize(
    ("function", "fits"),
    [
        (lambda a, b=1, *, c=2: None, True),
        (lambda a=0, b=1, c=2, d=3: None, True),
        (lambda *arguments, **options: None, True),
        (lambda a, b=1: None, False),
        (lambda a, b, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, c=2, b=1, d=3: None, False),
        (lambda a, /, b=1, *, c=2: None, False),
        (lambda x, b=1, *, c=2: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
    ],
)
def test_only_additions_to_a_signature_pass(function, fits):
    assert surface.accepts(signature(function), "a, b=..., *, c=...") == fits


def test_removals_are_noticed():
    released = {"Limits": "pages", "Limits.tokens": None, "Limits.pages": None, "SIZE": None}
    assert list(surface.broken_names(SimpleNamespace(Limits=Limits), released)) == [
        "Limits no longer takes (pages)",
        "Limits.pages is gone",
        "SIZE is gone",
    ]
    before, after = {"ask": {"--db": False}, "page": {}}, {"ask": {"--to": True, "--json": False}, "new": {}}
    assert list(surface.broken_inputs(before, after)) == [
        "ask lost --db",
        "ask now requires --to",
        "page is gone",
    ]
