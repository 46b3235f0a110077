// One memory: its row in a list, and the dialogs that show, correct and delete it.
import * as api from "./api.js";
import { counted, day, dialog, fill, h, saidAt, toast } from "./dom.js";

export const announceChange = () => dispatchEvent(new Event("memorychange"));

function caption(memory) {
  const who = memory.speaker ?? { user: "You", assistant: "Reply" }[memory.source_role];
  const kind = memory.type === "message" ? (who ?? "message") : memory.type;
  const state = memory.status === "superseded" ? "outdated" : memory.supersedes && "changed";
  return [...new Set([kind, memory.subject, day(saidAt(memory)), state])].filter(Boolean).join(" · ");
}

const content = (memory) => [h(memory.status === "superseded" ? "del.text" : "span.text", memory.content), h("small", caption(memory))];
const plainRows = (memories) => h("div.card", memories.map((memory) => h("div.record", content(memory))));

export const rows = (memories) =>
  h("div.card", memories.map((memory) => h("button.record", { type: "button", onclick: () => inspect(memory.id) }, content(memory))));

export async function inspect(id) {
  const { memory, history, sources } = await api.get("memory/get", { id });
  const text = h("textarea", { value: memory.content, rows: 3, ariaLabel: "Text", required: true });
  const body = [
    text,
    h("p.muted", [caption(memory), memory.source && `from ${memory.source}`].filter(Boolean).join(" · ")),
    history.length > 1 && [h("h3", "History"), plainRows(history.toReversed())],
    sources.length > 0 && [h("h3", "Source"), plainRows(sources)],
  ];
  async function submit() {
    await api.post("memory/correct", { id: memory.id, text: text.value });
    announceChange();
  }
  async function onclick() {
    box.close();
    await erase(memory.id, sources.length > 0);
  }
  const extra = h("button.quiet.error.apart", { type: "button", onclick }, "Delete…");
  const box = dialog("Memory", body, { action: "Correct", submit, extra });
}

async function erase(id, hasSources) {
  const list = h("div");
  const sources = h("input", { type: "checkbox", checked: hasSources, onchange: preview });
  async function preview() {
    const doomed = (await api.post("memory/delete", { id, sources: sources.checked, dry_run: true })).would_erase;
    fill(list, h("p.muted", `This erases ${counted(doomed.length)} from the disk. It cannot be undone.`), plainRows(doomed.slice(0, 50)));
  }
  async function submit() {
    const { erased, still_said_in: others } = await api.post("memory/delete", { id, sources: sources.checked });
    toast(`Erased ${counted(erased)}.${others.length ? ` It is still said in ${counted(others.length)}.` : ""}`);
    announceChange();
  }
  await preview();
  const option = hasSources && h("label.row", sources, "Also the messages that it came from");
  dialog("Erase for good?", [list, option], { action: "Erase", danger: true, submit });
}
