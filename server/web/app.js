// Moving between the views, and the daemon's state in the bar.
import * as api from "./api.js";
import * as composer from "./composer.js";
import { $, alertUser, shortName } from "./dom.js";
import * as memory from "./memory.js";
import * as settings from "./settings.js";
import * as timeline from "./timeline.js";
import * as training from "./training.js";
import * as turn from "./turn.js";

const VIEWS = {
  timeline: { show: () => [composer.fit(), timeline.scrollToEnd()], box: "text" },
  memory: { show: memory.show, box: "query" },
  settings: { show: settings.show, box: "model-name" },
  training: { show: training.show, box: "tune-minutes" },
};
const MODES = {
  paused: "Memory is paused: it recalls, but keeps nothing that you say.",
  incognito: "Incognito: it neither recalls nor keeps anything. This talk is gone when you leave the mode.",
};
const POLL_MS = 4000;

const currentView = () => (Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "timeline");

async function route() {
  const view = currentView();
  for (const name in VIEWS) $(name).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  if (["timeline", "memory"].includes(view) && matchMedia("(pointer: fine)").matches) $(VIEWS[view].box).focus();
  await VIEWS[view].show();
}

function banner(text) {
  Object.assign($("banner"), { textContent: text ?? "", hidden: !text });
}

async function refresh() {
  try {
    const { privacy, selected, training: isTraining, problem } = await api.get("status");
    $("privacy").value = document.body.dataset.privacy = privacy;
    $("model-chip").textContent = selected ? [selected.model, selected.adapter].filter(Boolean).map(shortName).join(" + ") : "No model";
    const notes = [
      MODES[privacy],
      selected?.sends_to && `Your messages and the memories that they recall go to ${selected.sends_to}.`,
      isTraining && !selected?.remote && "Training is running, so the local model is unloaded.",
      problem,
    ];
    banner(notes.filter(Boolean).join(" "));
    await timeline.setPrivacy(privacy);
    const { revision } = await api.get("memory/revision");
    await { timeline, memory, settings, training }[currentView()].catchUp(revision);
  } catch (error) {
    banner(error.message);
  }
}

function onKey(event) {
  if (document.querySelector("dialog")) return;
  const typing = event.target.matches("input, textarea, select");
  const view = event.altKey && !event.ctrlKey && Object.keys(VIEWS)[event.code.replace("Digit", "") - 1];
  if (view) location.hash = view;
  else if (event.key === "/" && !typing) $(VIEWS[currentView()].box).focus();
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
  timeline.dropBrokenReplies();
  return Promise.all([timeline.reload(), currentView() === "memory" && memory.show()]);
});
addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("settingschange", () => Promise.all([refresh(), currentView() === "settings" && settings.show()]));
$("privacy").onchange = ({ target }) => settings.change({ privacy: target.value });
setInterval(() => document.hidden || refresh(), POLL_MS);
refresh();
route();
turn.resume();
