from .store.feedback import Feedback, Verdict, give_feedback, read_feedback

__all__ = ["Feedback", "Verdict", "give_feedback", "read_feedback"]
