// Moving between the views, and the daemon's state in the bar.
import * as api from "./api.js";
import * as composer from "./composer.js";
import { $, alertUser, fill, h, shortName } from "./dom.js";
import * as memory from "./memory.js";
import * as notices from "./notices.js";
import * as settings from "./settings.js";
import * as timeline from "./timeline.js";
import * as training from "./training.js";
import * as turn from "./turn.js";

// `show` draws a view that has been opened, and `catchUp` one that is open. The timeline follows even while hidden.
const VIEWS = { timeline, memory, settings, training };
const BOXES = { timeline: "text", memory: "query", settings: "model-name", training: "tune-minutes" };
const MODES = {
  paused: "Memory is paused: it recalls, but keeps nothing that you say.",
  incognito: "Incognito: it neither recalls nor keeps anything. This talk is gone when you leave the mode.",
};
const POLL_MS = 4000;
let erasures = null; // The store's count, as last seen.

const currentView = () => (Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "timeline");

async function route() {
  const view = currentView();
  for (const name in VIEWS) $(name).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  if (["timeline", "memory"].includes(view) && matchMedia("(pointer: fine)").matches) $(BOXES[view]).focus();
  if (view === "timeline") {
    composer.fit();
    timeline.scrollToEnd();
  }
  await refresh("show");
}

function banner(text) {
  Object.assign($("banner"), { textContent: text ?? "", hidden: !text });
}

function drawBar({ privacy, selected, personal, training: isTraining, problem, not_forming }) {
  if (privacy === "incognito" && document.body.dataset.privacy !== privacy) notices.clear();
  for (const each of document.querySelectorAll(".not-forming")) each.textContent = not_forming ?? "";
  $("privacy").value = document.body.dataset.privacy = privacy;
  const adapter = personal ? `personal adapter ${personal}` : selected?.adapter;
  const names = selected ? [selected.model, adapter].filter(Boolean).map(shortName) : ["No model"];
  $("model-chip").title = `${names.join(" + ")}. Switch the model`;
  fill($("model-chip"), names.map((name, at) => h("span", at ? ` + ${name}` : name)));
  const notes = [
    MODES[privacy],
    selected?.sends_to && `Your messages and the memories that they recall go to ${selected.sends_to}.`,
    isTraining && !selected?.remote && "Training is running, so the local model is unloaded.",
    problem,
  ];
  banner(notes.filter(Boolean).join(" "));
}

async function refresh(how = "catchUp") {
  const [status, now] = await Promise.all([api.get("status"), api.get("memory/revision")]);
  drawBar(status);
  const erased = (erasures ?? now.erasures) !== now.erasures;
  erasures = now.erasures;
  if (erased) dispatchEvent(new Event("erasure"));
  await Promise.all([timeline.follow(status.privacy, now.revision, erased), VIEWS[currentView()][how]?.(now.revision)]);
}

export const poll = () => document.hidden || refresh().catch((error) => banner(error.message));

function onKey(event) {
  if (document.querySelector("dialog")) return;
  const typing = event.target.matches("input, textarea, select");
  const view = event.altKey && !event.ctrlKey && Object.keys(VIEWS)[event.code.replace("Digit", "") - 1];
  if (view) location.hash = view;
  else if (event.key === "/" && !typing) $(BOXES[currentView()]).focus();
  else return event.key === "Escape" && turn.stop();
  event.preventDefault();
}

addEventListener("hashchange", route);
addEventListener("keydown", onKey);
addEventListener("unhandledrejection", (event) => {
  alertUser(event.reason.message);
  if (event.reason instanceof api.ApiError) event.preventDefault();
});
addEventListener("memorychange", () => {
  timeline.outdate();
  return refresh();
});
addEventListener("visibilitychange", poll);
addEventListener("settingschange", () => refresh("show"));
$("privacy").onchange = async ({ target }) => {
  try {
    await settings.change({ privacy: target.value });
  } catch (error) {
    target.value = document.body.dataset.privacy; // It must not promise a mode that does not hold.
    throw error;
  }
};
setInterval(poll, POLL_MS);
route().then(notices.restore);
turn.resume();
