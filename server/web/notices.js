// What code has to say beside a reply: what it erased or pinned, and a list that waits for consent.
// They stand above the text box and do not scroll away, so whoever answers a list has it on the screen.
import * as api from "./api.js";
import { checklist } from "./checklist.js";
import { $, announceChange, h, keepingFocus, oneAtATime } from "./dom.js";
import { markdown } from "./markdown.js";
import { warnOfPins } from "./pins.js";

const dock = $("notices");
const ANSWERS = { erase: ["Erase", "Keep all"], "erase-all": ["Erase everything", "Keep all"], pin: ["Pin", "No"] };
let open = null; // The offer on screen: its `id`, its `element`, and whether its ticks are `asProposed`.

export function show({ outcome, text, offer }) {
  if (offer) showOffer(offer, text.slice(0, Math.max(0, text.indexOf(offer.title))));
  else {
    const close = h("button.quiet", { ariaLabel: "Close the notice", onclick: () => remove(notice) }, "Close");
    const notice = h(`div.notice.${outcome}`, h("div.prose.body", { tabIndex: 0 }, markdown(text)), close);
    dock.append(notice);
  }
  if (["erased", "pinned", "unpinned"].includes(outcome)) announceChange();
  if (outcome === "pinned") return warnOfPins();
}

/** The id of the list that a typed answer is for. It would go by the proposed ticks, so not once those are changed. */
export const answerable = () => (open?.asProposed ? open.id : "");

/** Make way for a new turn, which has closed the offer that it `answered`. */
export function clear(answered = open?.id) {
  if (!open) delete sessionStorage.offer; // One that is still being restored.
  for (const each of [...dock.children]) if (each !== open?.element || open.id === answered) remove(each);
}

function remove(element) {
  if (element === open?.element) {
    open = null;
    delete sessionStorage.offer;
  }
  keepingFocus($("timeline"), () => element.remove());
}

/** After a reload, or after an erasure, which a notice may quote. */
export async function restore() {
  const saved = sessionStorage.offer;
  for (const each of dock.querySelectorAll(".notice:not(.erased, .offer)")) remove(each);
  if (!saved) return;
  const { id } = JSON.parse(saved);
  const { offer } = await api.get("offer", { id });
  const latest = JSON.parse(sessionStorage.offer ?? "{}");
  if (latest.id !== id) return;
  if (offer) return showOffer(offer, "", latest.ticked);
  if (open) remove(open.element);
  delete sessionStorage.offer;
}

function showOffer({ id, action, title, entries }, preface, ticks) {
  const proposed = entries.filter((each) => each.proposed).map((each) => each.label);
  const entry = ({ label, under, kind, day, text, more }) => ({
    value: label,
    under,
    ticked: (ticks ?? proposed).includes(label),
    content: [h("span.text", text), h("small", `${label} · ${kind} · ${day}${more ? ` · and ${more.toLocaleString()} more` : ""}`)],
  });
  const list = checklist(entries.map(entry), update);
  const answer = oneAtATime(async (path, body) => {
    const result = await api.post(path, { id, ...body }).catch((error) => {
      if (error.status !== 404) throw error;
      return { outcome: "unchanged", text: error.message };
    });
    remove(element);
    await show(result);
  });
  const [yes, no] = ANSWERS[action];
  const accept = h(action === "pin" ? "button.primary" : "button.danger", { onclick: () => answer("offer/accept", { labels: list.ticked() }) });
  const hint = h("small.apart");
  const body = h("div.body", h("p", preface, title), entries.length > 0 && list.element);
  const element = h("div.notice.offer", { role: "group", ariaLabel: "Waiting for your answer" }, body, h("div.row.end", hint, h("button", { onclick: () => answer("offer/decline") }, no), accept));
  function update() {
    const ticked = list.ticked();
    open = { id, element, asProposed: String(ticked) === String(proposed) };
    sessionStorage.offer = JSON.stringify({ id, ticked });
    accept.textContent = action === "erase" ? `${yes} ${ticked.length}` : yes;
    accept.disabled = entries.length > 0 && !ticked.length;
    hint.textContent = open.asProposed ? "" : "You changed the ticks, so only these buttons answer.";
  }
  if (open) remove(open.element);
  dock.append(element);
  update();
}

addEventListener("erasure", restore);
