from functools import partial

from pagefault.evaluation import replies
from pagefault.evaluation.replies import SavedReplies, together
from pagefault.kernel import Reply


def test_a_batch_runs_all_of_its_rounds_before_the_next_begins(monkeypatch):
    batches = []

    class Echo:
        def replies(self, prompts):
            batches.append([prompt[0]["content"] for prompt in prompts])
            return [Reply([text.upper()]) for text in batches[-1]]

    def two_rounds(name):
        return [saved.recall([{"role": "user", "content": f"{name}{round}"}]).text for round in (1, 2)]

    monkeypatch.setattr(replies, "BATCH_TOKENS", 1)  # Two prompts of two characters.
    saved = SavedReplies("echo", Echo)
    assert together([partial(two_rounds, name) for name in "abc"]) == [
        ["A1", "A2"],
        ["B1", "B2"],
        ["C1", "C2"],
    ]
    assert batches == [["a1", "b1"], ["a2", "b2"], ["c1"], ["c2"]]
