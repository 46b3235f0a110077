// The memories that are loaded with every question, and those of them that do not fit.
import * as api from "./api.js";
import { announceChange, counted, dialog, h, redraw } from "./dom.js";

export async function setPinned(id, pinned) {
  await api.post("memory/pin", { id, pinned });
  announceChange();
}

/** `draw` gives a memory's row, and Unpin is put beside it. */
export function pinRows(memories, draw, then) {
  const unpin = ({ id, content }) => h("button.quiet", { type: "button", ariaLabel: `Unpin ${content.slice(0, 60)}`, onclick: () => setPinned(id, false).then(then) }, "Unpin");
  return h("div.card", memories.map((memory) => h("div.pin", draw(memory), unpin(memory))));
}

export const split = ({ identity, left_out: ids }) => [false, true].map((out) => identity.filter(({ id }) => ids.includes(id) === out));

/** After something was pinned. */
export async function warnOfPins() {
  const body = h("div.stack");
  const rows = (memories) => memories.length > 0 && pinRows(memories, ({ content }) => h("div.record", h("span.text", content)), draw);
  async function draw() {
    const [loaded, leftOut] = split(await api.get("memory/pins"));
    const verdict = leftOut.length ? `This model's window has no room for ${counted(leftOut.length, "pin", "pins")}. What you unpin stays stored, and is recalled when it fits the question.` : "All pins fit now.";
    redraw(body, h("p.muted", { role: "status" }, verdict), leftOut.length > 0 && [h("h3", "No room"), rows(leftOut)], loaded.length > 0 && [h("h3", "Recalled for every question"), rows(loaded)]);
    return leftOut.length;
  }
  if (!(await draw())) return;
  addEventListener("erasure", draw);
  dialog("Not every pin fits", body).addEventListener("close", () => removeEventListener("erasure", draw));
}
