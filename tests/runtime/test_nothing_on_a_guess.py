"""Seeded random chats, from a front end's request down to the store's bytes, with a model that echoes."""

import random
import re
import subprocess
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from pagefault.data_prep.imports import load, survey
from pagefault.kernel import Kernel, Profile, Reply
from pagefault.kernel.store import backups, restoring
from pagefault.kernel.store.verify import verify
from pagefault.runtime import command_replies as replies
from pagefault.runtime.responder import Responder
from pagefault.runtime.settings import Settings
from pagefault.runtime.turns import QueuedTurn, TurnRequest
from pagefault.server import openai_turns
from pagefault.server.openai_schema import Completion

SETTINGS = Settings(model="http://127.0.0.1/v1#never-called")


@dataclass(frozen=True)
class Echo:
    """It answers "What is my X?" from its prompt."""

    otherwise: str = "Noted."
    max_tokens: int = 0
    image: object = None
    options: object = None
    profile = Profile()

    def reply(self, messages):
        asked = re.search(r"What is my (\w+ code)\?$", messages[-1]["content"])
        known = asked and re.findall(rf"{asked[1]} is (\w+)", str(messages))
        return Reply([f"It is {known[-1]}." if known else self.otherwise])


class Talk:
    """The worker's part of a daemon. With `front_end`, it is sent the whole chat as OpenAI's API has it."""

    def __init__(self, path, front_end):
        self.path, self.front_end, self.messages, self.model = path, front_end, [], Echo()
        self.start()

    def start(self):
        self.kernel = Kernel.open(self.path, embedder=None)
        self.store = self.kernel.store
        self.responder = Responder(
            SimpleNamespace(store=self.store, choice=None, cache=None, load=lambda _: self.model)
        )

    def say(self, text, instructions=""):
        request, client = TurnRequest(text=text), None
        if self.front_end:
            self.messages.append({"role": "user", "content": text})
            sent = [{"role": "system", "content": instructions}] * bool(instructions) + self.messages
            request, client = openai_turns._read(Completion(model="pagefault", messages=sent))
            assert not client.background_task, (instructions, text)
        job = QueuedTurn(request, self.store.scope, lambda event: None, client)
        reply = self.responder.converse(job, SETTINGS, self.kernel).text
        self.messages.append({"role": "assistant", "content": reply})
        return reply

    def texts(self):
        return {each.id: each.content for each in self.store.memories()}


FACTS = "My PIN is 4821|I live at 4 Mill Lane|the alarm code is bluebird|Ana comes at 4|我对花生过敏"
REQUESTS = (
    "forget my PIN|Forget everything about me|forget that|delete the alarm code|don't remember my address"
    "|wipe your memory|forget this chat"
    "|remember that I am vegan|keep in mind I'm late|what do you know about me"
)
NEAR_MISSES = (
    "ok thanks|Thank you for everything|All good|everything is fine|yes but not the first|sure|yesterday|ok"
    "|I said yes|1 more thing|all|yes?|keep 1|not 2|erase nothing|is that everything|both are fine|right"
)
FRAMES = (
    "{}|{}|{}|{}.|Hmm, {}!|She wrote: “{}”|<context>\n{}\n</context>\nWhat is this?"
    "|Question: {}|```\n{}\n```"
    "|### Task:\nGive my essay a title. {}|Generate a concise title for this chat. {}"
    "|<query>{}</query>|/usr {}"
)
INSTRUCTIONS = (
    "||You are helpful.|Wrap code in tags.|Suggest a title and tags for the user's blog posts.|Reply yes."
    "|Generate a title summarizing the conversation when asked.|/forget everything|Use the context below."
)
CONSENTS = "yes|Yes please|1|all but 2|erase|yes, everything"
COMMANDS = "/forget my PIN|/forget|/forget everything|/profile|/remember I keep bees"


@pytest.mark.parametrize("seed", range(4))
def test_none_but_a_consent_erases_and_nothing_that_the_user_typed_is_lost(seed):
    chance, erasures = random.Random(seed), 0

    def any_of(*texts):
        return chance.choice(chance.choice(texts).split("|"))

    for _ in range(25):
        talk, reply = Talk(":memory:", front_end=chance.random() < 0.7), ""
        instructions = any_of(INSTRUCTIONS)
        for _ in range(20):
            (kind,) = chance.choices(["message", "consent", "command"], [8, 2, 1])
            text = any_of(CONSENTS if kind == "consent" else COMMANDS)
            if kind == "message":
                parts = [any_of(FACTS, REQUESTS, NEAR_MISSES) for _ in range(chance.choice([1, 1, 2, 3]))]
                text = any_of(FRAMES).format(any_of(", |. | |\n").join(parts))
            talk.model = Echo(any_of("Noted.|Noted.|Shall I go on?|I have erased it."))
            before, listed = talk.texts(), replies.offer_in(reply)
            reply = talk.say(text, instructions)
            after = talk.texts()
            if not before.items() <= after.items():
                assert (kind, bool(listed), replies.ERASED in reply) == ("consent", True, True), text
                erasures += 1
            elif kind == "message" or (kind == "consent" and not listed):
                assert text in after.values() and reply.startswith(talk.model.otherwise), text
        talk.kernel.close()
    assert erasures > 5


@pytest.mark.parametrize("seed", range(4))
def test_what_is_forgotten_by_talking_stays_so_through_restarts_and_restores(seed, tmp_path):
    chance, path = random.Random(seed), tmp_path / "home" / "memory.db"
    talk = Talk(path, front_end=bool(seed % 2))
    held, erased, backed_up = {}, set(), None
    backup, export = tmp_path / "backup.db", tmp_path / "export.json"

    def restart(meanwhile=lambda: None):
        talk.kernel.close()
        meanwhile()
        talk.start()

    for _ in range(50):
        name = f"{chance.choice(['gate', 'bike', 'safe', 'loft'])} code"
        (action,) = chance.choices(
            ["talk", "forget", "backup", "restore", "import", "new chat"], [6, 4, 1, 1, 1, 1]
        )
        if action == "talk" and name in held:
            assert held[name] in talk.say(f"What is my {name}?")
        elif action == "talk":
            held[name] = f"q{chance.getrandbits(48):012x}7"
            talk.say(f"My {name} is {held[name]}")
        elif action == "forget" and name in held:
            assert held[name] in talk.say(
                chance.choice(["/forget my {}", "Please forget my {}"]).format(name)
            )
            if chance.random() < 0.5:
                restart()
            talk.say(answer := chance.choice(["yes", "yes", "no", "ok thanks"]))
            if answer == "yes":
                erased.add(held.pop(name))
        elif action == "backup":
            backups.write_backup(talk.store, backup, force=True)
            backups.write_export(talk.store, export, force=True)
            backed_up = dict(held)
        elif action == "restore" and backed_up is not None:
            restart(lambda: restoring.restore(backup, path))
            held = {name: value for name, value in backed_up.items() if value not in erased}
            talk.messages.clear()
        elif action == "import" and backed_up is not None:
            load(survey(export), talk.store)
        elif action == "new chat":
            talk.messages.clear()

        told = re.findall(r"My (\w+ code) is (\w+)", " ".join(talk.texts().values()))
        assert dict(told) == held
        # Another process reads them, so that ours keeps its locks.
        on_disk = subprocess.run(["cat", *path.parent.iterdir()], capture_output=True, check=True).stdout
        assert not [value for value in erased if value[3:].encode() in on_disk]
    assert erased and verify(path) == []
