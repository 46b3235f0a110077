"""Run this twice: the second run remembers the first.

python examples/two_runs.py [notes.jsonl | notes.db]
"""

import sys

from pagefault.kernel import ContinuityEngine, Memory

with ContinuityEngine(sys.argv[1] if len(sys.argv) > 1 else "notes.jsonl") as engine:
    if task := engine.latest(type="task", status="active"):
        print(f"Last time you were working on: {task.content}")
        for memory in engine.retrieve("Which database did we choose?", limit=1):
            print(f"You had decided: {memory.content}")
    else:
        engine.save(Memory("Use SQLite as the database, because it needs no server.", type="decision"))
        engine.save(Memory("Write the import command.", type="task"))
        print("Nothing was remembered, so I saved a decision and a task. Run me again.")
