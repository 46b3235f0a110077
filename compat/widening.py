"""Wrappers that take a released call as well as today's. It loads at start-up, so its imports are late."""

from collections.abc import Callable, Generator
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")
Function = Callable[..., Any]


def old_keywords(**new_names: str) -> Callable[[Function], Function]:
    def widen(function: Function) -> Function:
        from inspect import signature

        @wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            renamed = {new: options.pop(old) for old, new in new_names.items() if old in options}
            return function(*arguments, **options | renamed)

        current, old_names = signature(function), {new: old for old, new in new_names.items()}
        released = [p.replace(name=old_names.get(p.name, p.name)) for p in current.parameters.values()]
        vars(call)["__signature__"] = current.replace(parameters=released)
        return call

    return widen


def alias(name: str) -> Any:
    """An attribute under its old name."""
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


def seen_as(shim: type[T], current: object) -> T:
    """The same object, with the released members that `shim` adds to its class. They share all state."""
    view = object.__new__(shim)
    object.__setattr__(view, "__dict__", vars(current))
    return view


def show(current: Function) -> Function:
    return wraps(current)(lambda event: current(_typed(event)))


def explain(current: Function) -> Function:
    return wraps(current)(lambda events: current([_typed(event) for event in events]))


def stems(current: Function) -> Function:
    return wraps(current)(lambda text: frozenset(current(text)))


def comparison(current: Any) -> type:
    def exam(self: Any) -> object:
        from .evaluation import Exam

        return seen_as(Exam, self.eval_set)

    init = old_keywords(exam="eval_set")(current.__init__)
    return _extended(current, __init__=init, exam=alias("eval_set").getter(exam))


def daemon(current: type) -> type:
    def turn(self: Any, request: object, scope: str) -> Generator[dict[str, Any], None, None]:
        from .turns import as_dicts

        return as_dicts(self.stream(request, scope))

    return _extended(current, turn=turn)


def _extended(current: type, **members: object) -> type:
    return type(
        current.__name__, (current,), {"__module__": current.__module__, "__doc__": current.__doc__} | members
    )


def _typed(event: object) -> object:
    if not isinstance(event, dict):
        return event
    from ..server.wire import decode

    return decode(event)
