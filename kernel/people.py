from .text.people import relation_of

__all__ = ["relation_of"]
