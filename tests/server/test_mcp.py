import json
import os
import re
import sys
from contextlib import closing
from pathlib import Path

from commands import COMMAND
from mcp import StdioServerParameters

from pagefault.tools.mcp_client import McpTools, Server


def test_the_mcp_server_shares_the_store_with_a_running_daemon(daemon):
    arguments = [*COMMAND[1:], "mcp", "--embedder", "none"]
    address = StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
    with closing(McpTools({"memory": Server(address)})) as tools:

        def call(tool, **arguments):
            return tools.handler(lambda *_: True).run(f"memory.{tool} {json.dumps(arguments)}")

        id = call("remember", text="My gym locker is 4417.")
        assert call("remember", text="My gym locker is 4417.") == id
        assert "4417" in daemon.say("What is my gym locker?")["text"]
        call("correct", id=id, text="My gym locker is 9021.")
        assert any(
            line.startswith(id) and "9021" in line
            for line in call("recall", question="gym locker").split("\n")
        )

        daemon.set(privacy="paused")
        assert re.search("failed: .*set the memory to paused", call("remember", text="My pool locker is 12."))
        call("forget", id=id)
        assert daemon.say("What is my gym locker?")["refused"]
        assert re.search("failed: .*There is no memory", call("forget", id=id))


def test_the_daemon_runs_a_tool_only_when_its_user_confirms(daemon, api, pagefault_home):
    notes = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "tools/notes_server.py")]}
    (pagefault_home / "mcp.json").write_text(json.dumps({"mcpServers": {"notes": notes}}))
    daemon.set(handlers=["tools"])

    def turn(text, allow):
        api.replies.append(f'TOOL_NEEDED: notes.add {{"text": "{text}"}}')
        with daemon.stream(
            "POST", "/turn", json={"text": "Note it.", "confirms": allow is not None}
        ) as response:
            for line in response.iter_lines():
                if line.startswith("data:") and (event := json.loads(line[5:]))["type"] == "confirm":
                    assert (event["tool"], event["arguments"]) == ("notes.add", {"text": text})
                    daemon.post(
                        "/turn/confirm", json={"call": event["call"], "allow": allow}
                    ).raise_for_status()
        return event

    assert "did not confirm" in turn("unasked", None)["text"]
    assert "did not confirm" in turn("denied", False)["text"]
    assert not turn("allowed", True)["refused"]
    assert ":\n> allowed\n" in api.requests[-1].body["messages"][-1]["content"]
    assert daemon.post("/turn/confirm", json={"call": "stale", "allow": True}).status_code == 404
