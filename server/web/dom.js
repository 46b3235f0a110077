// Building the page. A string always becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);

/** h("button.primary", {onclick}, "Send"). Children may be nested lists, and falsy ones are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

let toastTimer;
export function toast(text) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 4000 + 40 * text.length);
}

/** A modal form. With `submit` it stays open until that has worked, so that typed text is not lost. */
export function dialog(title, body, { action, danger, submit, extra } = {}) {
  const problem = h("p.error", { role: "alert" });
  const confirm = action && h(danger ? "button.danger" : "button.primary", action);
  const cancel = h("button", { type: "button", autofocus: danger, onclick: () => box.close() }, action ? "Cancel" : "Close");
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit();
      box.close();
    } catch (error) {
      problem.textContent = error.message;
    }
    confirm.disabled = false;
  }
  const form = h("form", { onsubmit }, h("h2", title), body, problem, h("div.row.end", extra, cancel, confirm));
  const box = h("dialog", { ariaLabel: title, onclose: () => box.remove() }, form);
  document.body.append(box);
  box.showModal();
  return box;
}

export const counted = (count, one = "memory", many = "memories") => `${count.toLocaleString()} ${count === 1 ? one : many}`;
export const saidAt = (memory) => new Date(memory.source_timestamp ?? memory.timestamp);
export const day = (date) => date.toLocaleDateString(undefined, { day: "numeric", month: "short", year: "numeric" });
export const clock = (date) => date.toLocaleTimeString(undefined, { hour: "numeric", minute: "2-digit" });
/** A model or an adapter without its folders. An address is kept whole, since it says where text goes. */
export const shortName = (name) => (/^\w+:/.test(name) ? name : name.split("/").pop());
