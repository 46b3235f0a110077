from .paging.citation import cite

__all__ = ["cite"]
