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

/** A function that returns the focus to where it is now, or to the control that has taken that one's name. */
function markFocus() {
  const focused = document.activeElement;
  const view = focused.closest("main");
  return () => {
    const successor = focused.name && view?.querySelector(`[name="${CSS.escape(focused.name)}"]`);
    (focused.isConnected ? focused : successor || view)?.focus({ preventScroll: true });
  };
}

/** `fill`, for someone who uses the keyboard. */
export function redraw(element, ...children) {
  const restore = element.contains(document.activeElement) && markFocus();
  fill(element, children);
  if (restore) restore();
}

const LONGEST_CLICK_MS = 1000; // A drag or a menu may never report its release.
/** Settles once no click is under way. Replacing a button between press and release would lose the click. */
export let clickEnded = Promise.resolve();
addEventListener("pointerdown", () => {
  clickEnded = new Promise((resolve) => {
    addEventListener("pointerup", () => setTimeout(resolve), { once: true });
    setTimeout(resolve, LONGEST_CLICK_MS);
  });
});

/** An error stays until it is dismissed. */
export function alertUser(text) {
  if ([...$("alerts").querySelectorAll("span")].some((each) => each.textContent === text)) return;
  function onclick() {
    alert.remove();
    document.querySelector("main:not([hidden])").focus();
  }
  const alert = h("p.row", { role: "alert" }, h("span", text), h("button.quiet", { onclick }, "Dismiss"));
  $("alerts").append(alert);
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
  const restoreFocus = markFocus();
  function onclose() {
    box.remove();
    if (!document.querySelector("dialog")) restoreFocus();
  }
  const box = h("dialog", { ariaLabel: title, onclose }, form);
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
