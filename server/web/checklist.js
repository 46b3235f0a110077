// A list of what would be erased, from which any entry can be left out.
import { h } from "./dom.js";

/** Each entry has a `value`, whether it is `ticked`, its `content`, and perhaps the value of one that it is `under`. */
export function checklist(entries, onchange) {
  const boxes = entries.map(({ value, ticked }) => h("input", { type: "checkbox", name: "entry", value, checked: ticked, onchange: follow }));
  function follow({ target }) {
    entries.forEach(({ under }, at) => under === target.value && (boxes[at].checked = target.checked));
    onchange();
  }
  const element = h("div.card", entries.map(({ under, content }, at) => h(under ? "label.record.entry.under" : "label.record.entry", boxes[at], h("span", content))));
  const values = (checked) => boxes.filter((box) => box.checked === checked).map((box) => box.value);
  return { element, ticked: () => values(true), leftOut: () => values(false) };
}
