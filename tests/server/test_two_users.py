"""Two people use every route in a seeded random order. Nothing may be lost, crossed, or survive erasure."""

import json
import random
import re

import pytest
from daemons import on_disk

LOCKERS = ("gym", "pool", "office", "school")


class Person:
    def __init__(self, name, daemon, api, rng):
        self.name, self.daemon, self.api, self.rng = name, daemon, api, rng
        self.header = {"X-OpenWebUI-User-Id": name}
        self.lockers = {}  # Each one's message id and its numbers, the current one last.
        self.erased, self.chat, self.response = set(), [], None

    @property
    def numbers(self):
        return {number for _, numbers in self.lockers.values() for number in numbers}

    def post(self, path, **body):
        return self.daemon.post(path, json=body, headers=self.header).raise_for_status()

    def get(self, path):
        return self.daemon.get(path, headers=self.header).raise_for_status()

    def messages(self):
        return self.get("/timeline?limit=200").json()["messages"]

    def by_turn(self, text):
        return json.loads(self.post("/turn", text=text).text.rpartition("data:")[2])["text"]

    def by_chat(self, text):
        self.chat.append({"role": "user", "content": text})
        body = {"model": "pagefault", "messages": self.chat, "user": self.name}
        reply = self.daemon.post("/chat/completions", json=body).json()["choices"][0]["message"]["content"]
        self.chat.append({"role": "assistant", "content": reply})
        return reply

    def by_responses(self, text):
        response = self.post("/responses", model="pagefault", input=text, previous_response_id=self.response)
        self.response = response.json()["id"]
        return response.json()["output"][0]["content"][0]["text"]

    def route(self):
        return self.rng.choice([self.by_turn, self.by_chat, self.by_responses])

    def new_number(self):
        return f"{self.rng.randrange(10**8, 10**9)}7"

    def tell(self):
        if free := [each for each in LOCKERS if each not in self.lockers]:
            locker, number = self.rng.choice(free), self.new_number()
            self.api.replies.append(self.rng.choice(["Noted.", f"So that is {number}."]))
            self.route()(text := f"My {locker} locker is {number}.")
            (id,) = [each["id"] for each in self.messages() if each["content"] == text]
            self.lockers[locker] = id, [number]

    def ask(self):
        locker = self.rng.choice(LOCKERS)
        self.route()(f"What is my {locker} locker?")
        if locker in self.lockers:
            assert self.lockers[locker][1][-1] in str(self.api.requests[-1].body)

    def start_a_chat(self):
        self.chat, self.response = [], None

    def correct(self):
        for locker, (id, numbers) in self.rng.sample(sorted(self.lockers.items()), min(len(self.lockers), 1)):
            numbers.append(self.new_number())
            self.post("/memory/correct", id=id, text=f"My {locker} locker is {numbers[-1]}.")

    def erase(self):
        for locker in self.rng.sample(sorted(self.lockers), min(len(self.lockers), 1)):
            id, numbers = self.lockers.pop(locker)
            self.erased.update(numbers)
            if self.rng.random() < 0.5:
                self.post("/memory/delete", id=id)
            else:
                say = self.route()
                say(f"Forget my {locker} locker")
                assert "Erased for good" in say("yes")

    def restore(self):
        before, export = self.messages(), self.get("/memory/export").content
        self.post("/memory/forget-scope", confirm=f"user:default/{self.name}")
        assert self.messages() == []
        self.daemon.post("/memory/import", content=export, headers=self.header).raise_for_status()
        assert self.messages() == before


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_lost_crossed_or_left(daemon, api, seed):
    rng = random.Random(seed)
    people = [Person(name, daemon, api, rng) for name in ("ana", "bo")]
    for _ in range(50):
        person, other = rng.sample(people, 2)
        steps = [person.tell, person.ask, person.correct, person.erase, person.restore, person.start_a_chat]
        api.requests.clear()
        rng.choices(steps, [5, 5, 2, 2, 1, 1])[0]()

        prompts = str([request.body for request in api.requests])
        assert not [number for number in other.numbers | other.erased if number in prompts]
        disk = on_disk()
        for each in people:
            memories = " ".join(record.get("content", "") for record in each.get("/memory/export").json())
            assert set(re.findall(r"\d{10}", memories)) == each.numbers
            assert not [number for number in each.erased if number.encode() in disk]
    assert any(each.erased for each in people) and daemon.timeline() == []
