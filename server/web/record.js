// One memory: its row in a list, and the dialogs that show, correct and delete it.
import * as api from "./api.js";
import { alertUser, counted, day, dialog, fill, h, oneAtATime, saidAt, toast } from "./dom.js";
import { offerToDrop } from "./training.js";

export const announceChange = () => dispatchEvent(new Event("memorychange"));

const KINDS = { identity: "about you", detail: "fact" };

function caption(memory) {
  const who = memory.speaker ?? { user: "You", assistant: "Reply" }[memory.source_role];
  const kind = memory.type === "message" ? (who ?? "message") : (KINDS[memory.type] ?? memory.type);
  const state = memory.status === "superseded" ? "outdated" : memory.supersedes && "changed";
  return [...new Set([kind, memory.subject, day(saidAt(memory)), state])].filter(Boolean).join(" · ");
}

const content = (memory) => [h(memory.status === "superseded" ? "del.text" : "span.text", memory.content), h("small", caption(memory))];
const plainRows = (memories) => h("div.card", memories.map((memory) => h("div.record", content(memory))));

export const rows = (memories) =>
  h("div.card", memories.map((memory) => h("button.record", { type: "button", name: memory.id, onclick: () => inspect(memory.id) }, content(memory))));

export const inspect = oneAtATime(async (id) => {
  const { memory, history, sources } = await api.get("memory/get", { id });
  const text = h("textarea", { value: memory.content, rows: 3, ariaLabel: "Text", required: true });
  const body = [
    text,
    h("p.muted", [caption(memory), memory.source && `from ${memory.source}`].filter(Boolean).join(" · ")),
    history.length > 1 && [h("h3", "History"), plainRows(history.toReversed())],
    sources.length > 0 && [h("h3", "Source"), plainRows(sources)],
  ];
  const untouched = text.value; // A text box rewrites line endings.
  let replaces = memory.content;
  async function submit() {
    if (text.value === untouched && replaces === memory.content) return;
    try {
      await api.post("memory/correct", { id: memory.id, text: text.value, replaces });
    } catch (error) {
      if (error.status === 404) throw new Error("This memory has been erased in the meantime.");
      if (error.code !== "changed") throw error;
      replaces = (await api.get("memory/get", { id: memory.id })).memory.content;
      throw new Error(`${error.message} It now says “${replaces}”. Choose Correct again to replace that.`);
    }
    announceChange();
  }
  async function onclick() {
    box.close();
    await erase(memory.id, sources.length > 0);
  }
  const extra = h("button.quiet.error.apart", { type: "button", onclick }, "Delete…");
  const box = dialog("Memory", body, { action: "Correct", submit, extra });
  closeIfErased(box, memory.id);
});

/** Another tab or program may erase what a dialog shows. */
function closeIfErased(box, id) {
  const check = () => api.get("memory/get", { id }).catch((error) => error.status === 404 && box.close());
  addEventListener("erasure", check);
  box.addEventListener("close", () => removeEventListener("erasure", check));
}

async function erase(id, hasSources) {
  const list = h("div");
  const sources = h("input", { type: "checkbox", checked: hasSources, onchange: preview });
  async function preview() {
    const doomed = (await api.post("memory/delete", { id, sources: sources.checked, dry_run: true })).would_erase;
    fill(list, h("p.muted", `This erases ${counted(doomed.length)} from the disk. It cannot be undone.`), plainRows(doomed.slice(0, 50)));
  }
  async function submit() {
    const { erased, still_said_in: others, adapters = [] } = await api.post("memory/delete", { id, sources: sources.checked });
    toast(`Erased ${counted(erased)}.`);
    if (others.length) alertUser(`What you erased is still said in ${counted(others.length)}. Search for it to erase those too.`);
    if (adapters.length) offerToDrop(adapters, "It was trained on what you erased.");
    announceChange();
  }
  await preview();
  const option = hasSources && h("label.row", sources, "Also the messages that it came from");
  closeIfErased(dialog("Erase for good?", [option, list], { action: "Erase", danger: true, submit }), id);
}
