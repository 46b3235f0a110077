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

const controlsOf = (view) => [...view.querySelectorAll("a, button, input, select, summary, textarea")].filter((each) => !each.disabled && each.checkVisibility());

/** A function that returns the focus to where it is now: to that control, to one like it, or to the one in its place. */
export function markFocus() {
  const focused = document.activeElement;
  const view = focused.closest("main, dialog");
  const place = view ? controlsOf(view).indexOf(focused) : -1;
  const isLike = (each) => focused.name && each.name === focused.name && each.value === focused.value;
  return () => {
    if (focused.checkVisibility()) return focused.focus({ preventScroll: true });
    const controls = view ? controlsOf(view) : [];
    (controls.find(isLike) ?? controls[Math.min(place, controls.length - 1)] ?? view)?.focus({ preventScroll: true });
  };
}

/** Run `change`, for someone who uses the keyboard and may be on a control that it takes away. */
export function keepingFocus(element, change) {
  const restore = element.contains(document.activeElement) && markFocus();
  change();
  if (restore) restore();
}

export const redraw = (element, ...children) => keepingFocus(element, () => fill(element, children));

// The second click of a double click would repeat an action, or hit whatever the first one has put there.
let firstClicked;
function dropSecondClick(event) {
  if (event.detail === 1) firstClicked = event.target;
  if (event.detail < 2 || (event.target === firstClicked && !event.target.closest("button, summary"))) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", dropSecondClick, { capture: true });

const LONGEST_CLICK_MS = 1000; // A drag or a menu may never report its release.
/** Settles once no click is under way. Replacing a button between press and release would lose the click. */
export let clickEnded = Promise.resolve();
addEventListener("pointerdown", () => {
  clickEnded = new Promise((resolve) => {
    addEventListener("pointerup", () => setTimeout(resolve), { once: true });
    setTimeout(resolve, LONGEST_CLICK_MS);
  });
});

/** It stays until it is dismissed. The role "status" is for news that is no error. */
export function alertUser(text, { role = "alert", action, act } = {}) {
  if ([...$("alerts").querySelectorAll("span")].some((each) => each.textContent === text)) return;
  function dismiss() {
    alert.remove();
    document.querySelector("main:not([hidden])").focus();
  }
  const offer = action && h("button", { onclick: () => (dismiss(), act()) }, action);
  const alert = h("p.row", { role }, h("span", text), offer, h("button.quiet", { onclick: dismiss }, "Dismiss"));
  $("alerts").append(alert);
}

export const announceChange = () => dispatchEvent(new Event("memorychange"));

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
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true"; // `disabled` would drop the focus.
    try {
      await submit();
      box.close();
    } catch (error) {
      problem.textContent = error.message;
    }
    confirm.ariaDisabled = null;
  }
  const form = h("form", { onsubmit }, h("h2", title), h("div.body.stack", body), problem, h("div.row.end", extra, cancel, confirm));
  const restoreFocus = markFocus();
  function onclose() {
    box.remove();
    if (!document.querySelector("dialog[open]")) restoreFocus();
  }
  const box = h("dialog", { ariaLabel: title, onclose }, form);
  document.body.append(box);
  box.showModal();
  return box;
}

/** `action`, but a call starts nothing while an earlier one is under way. */
export function oneAtATime(action) {
  let pending = null;
  return (...values) => (pending ??= action(...values).finally(() => (pending = null)));
}

export const counted = (count, one = "memory", many = "memories") => `${count.toLocaleString()} ${count === 1 ? one : many}`;
export const saidAt = (memory) => new Date(memory.source_timestamp ?? memory.timestamp);
export const day = (date) => date.toLocaleDateString(undefined, { day: "numeric", month: "short", year: "numeric" });
export const clock = (date) => date.toLocaleTimeString(undefined, { hour: "numeric", minute: "2-digit" });
/** A model or an adapter without its folders. An address is kept whole, since it says where text goes. */
export const shortName = (name) => (/^\w+:/.test(name) ? name : name.split("/").pop());
