// Saying whether a reply was right.
import * as api from "./api.js";
import { announceChange, dialog, h, toast } from "./dom.js";

const LABELS = { right: "Right", wrong: "Wrong…", unknowable: "Couldn't have known" };

export function feedback(id, given) {
  const buttons = Object.entries(LABELS).map(([verdict, label]) =>
    h("button.link", { type: "button", name: `${id} ${verdict}`, value: verdict, ariaPressed: String(verdict === given), onclick: () => (verdict === "wrong" ? correct() : mark(verdict)) }, label),
  );
  async function mark(verdict, correction = "") {
    await api.post("turn/feedback", { id, verdict, correction });
    for (const each of buttons) each.ariaPressed = String(each.value === verdict);
  }
  function correct() {
    const answer = h("input", { ariaLabel: "The right answer", required: true, maxLength: 2000 });
    async function submit() {
      await mark("wrong", answer.value);
      toast("Kept as a memory.");
      announceChange();
    }
    dialog("What is the right answer?", answer, { action: "Keep", submit });
  }
  return h("span.feedback", { role: "group", ariaLabel: "Was this reply right?" }, buttons);
}
