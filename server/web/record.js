// One memory: its row in a list, and the dialogs that show, correct and delete it.
import * as api from "./api.js";
import { checklist } from "./checklist.js";
import { alertUser, announceChange, counted, day, dialog, fill, h, oneAtATime, saidAt, toast } from "./dom.js";
import { setPinned, warnOfPins } from "./pins.js";
import { offerToDrop } from "./training.js";

const KINDS = { identity: "about you", detail: "fact" };

function caption(memory) {
  const who = memory.speaker ?? { user: "You", assistant: "Reply" }[memory.source_role];
  const kind = memory.type === "message" ? (who ?? "message") : (KINDS[memory.type] ?? memory.type);
  const state = memory.status === "superseded" ? "outdated" : memory.supersedes && "changed";
  return [...new Set([kind, memory.subject, day(saidAt(memory)), state])].filter(Boolean).join(" · ");
}

const content = (memory) => [h(memory.status === "superseded" ? "del.text" : "span.text", memory.content), h("small", caption(memory))];
const plainRows = (memories) => h("div.card", memories.map((memory) => h("div.record", content(memory))));

export const row = (memory) => h("button.record", { type: "button", name: memory.id, onclick: () => inspect(memory.id) }, content(memory));
export const rows = (memories) => h("div.card", memories.map(row));

export const inspect = oneAtATime(async (id) => open(await api.get("memory/get", { id })));

/** A summary holds much more than the one answer, and perhaps more than the user wants on the screen. */
export const inspectSource = oneAtATime(async (id) => {
  const found = await api.get("memory/get", { id });
  if (found.memory.type !== "summary") return open(found);
  dialog("Source", h("p", `A summary of your chat of ${day(saidAt(found.memory))}. It holds other things too, so it is shown only in the Memory view.`));
});

function open({ memory, history, sources }) {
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
  const isPinned = memory.pinned || memory.type === "identity";
  async function pin() {
    await setPinned(memory.id, !isPinned);
    toast(isPinned ? "Unpinned, and still stored." : "Pinned.");
    if (!isPinned) await warnOfPins();
  }
  const instead = (action) => () => (box.close(), action());
  const extra = h(
    "span.apart",
    h("button.quiet.error", { type: "button", onclick: instead(() => erase(memory.id, sources.length > 0)) }, "Delete…"),
    !memory.metadata.refused && h("button.quiet", { type: "button", title: "A pinned memory is recalled for every question", onclick: instead(pin) }, isPinned ? "Unpin" : "Pin"),
  );
  const box = dialog("Memory", body, { action: "Correct", submit, extra });
  closeIfErased(box, memory.id);
}

/** Another tab or program may erase what a dialog shows. */
function closeIfErased(box, id) {
  const check = () => api.get("memory/get", { id }).catch((error) => error.status === 404 && box.close());
  addEventListener("erasure", check);
  box.addEventListener("close", () => removeEventListener("erasure", check));
}

async function erase(id, hasSources) {
  const [list, count] = [h("div"), h("p.muted", { role: "status" })];
  const sources = h("input", { type: "checkbox", checked: hasSources, onchange: preview });
  let shown = null; // The list on the screen, and whether it was made with the `sources`. Consent is to that alone.
  const recount = () => (count.textContent = `This erases ${counted(shown.ticked().length)} from the disk. It cannot be undone. Untick what should stay.`);
  async function preview() {
    const withSources = sources.checked;
    const { would_erase: doomed } = await api.post("memory/delete", { id, sources: withSources, dry_run: true });
    if (withSources !== sources.checked) return;
    const leftOut = new Set(shown?.leftOut());
    const entries = doomed.map((memory) => ({ value: memory.id, ticked: !leftOut.has(memory.id), content: content(memory) }));
    shown = { ...checklist(entries, recount), sources: withSources };
    fill(list, shown.element);
    recount();
  }
  async function submit() {
    if (shown.sources !== sources.checked) throw new Error("The list is still being made. Look at it, and choose Erase again.");
    const { erased, still_said_in: others, adapters = [] } = await api.post("memory/delete", { id, sources: shown.sources, keep: shown.leftOut() });
    toast(`Erased ${counted(erased)}.`);
    if (others.length) alertUser(`What you erased is still said in ${counted(others.length)}. Search for it to erase those too.`);
    if (adapters.length) offerToDrop(adapters, "It was trained on what you erased.");
    announceChange();
  }
  await preview();
  const option = hasSources && h("label.row", sources, "Also the messages that it came from");
  closeIfErased(dialog("Erase for good?", [count, option, list], { action: "Erase", danger: true, submit }), id);
}
