// The memory browser.
import * as api from "./api.js";
import { $, announceChange, counted, dialog, h, oneAtATime, redraw, toast } from "./dom.js";
import { importFile } from "./import.js";
import { pinRows, split, warnOfPins } from "./pins.js";
import { row, rows } from "./record.js";

const [PAGE, LONGEST_PAGE] = [50, 1000];
const [FACTS, LATELY, EVERYTHING] = ["facts", "lately", "everything"].map(Symbol);
let chosen = null; // One of those, or a topic's name. Null is the facts, if there are any.
let pages = 1;
let related = false; // Search by meaning, and not for the words.
let edition = 0; // Only the newest request may draw.
let drawn = null; // The store's revision.
let typing; // The timer that waits for more letters.

export async function show(revision = drawn) {
  clearTimeout(typing);
  const mine = ++edition;
  const q = $("query").value.trim();
  drawn = revision;
  try {
    const shelves = await (q ? found(q) : browsed());
    if (mine === edition) redraw($("shelves"), shelves);
  } catch (error) {
    drawn = null;
    throw error;
  }
}

export const catchUp = (revision) => revision !== drawn && show(revision);

const shelf = (title, note, memories, draw = rows) => memories.length > 0 && [h("h2", title, h("small", note)), draw(memories)];

/** The first answer from `path`, with the memories of all the pages that are open. */
async function paged(path, filter) {
  const wanted = pages * PAGE;
  const offsets = Array.from({ length: Math.ceil(wanted / LONGEST_PAGE) }, (_, at) => at * LONGEST_PAGE);
  const answers = await Promise.all(offsets.map((offset) => api.get(path, { ...filter, limit: Math.min(wanted - offset, LONGEST_PAGE), offset })));
  return { ...answers[0], memories: answers.flatMap((answer) => answer.memories) };
}

function list({ memories, total }) {
  function onclick() {
    pages++;
    return show();
  }
  return total > 0 && [rows(memories), memories.length < total && h("button.quiet", { onclick }, "Show more")];
}

async function closest(q) {
  const { memories, by, why } = await api.get("memory/search", { q });
  const note = by !== "meaning" && h("p.fault", { role: "status" }, `This search went by keywords, not by meaning. ${why}`);
  return [note, shelf(`Closest by ${by}`, "these may not match", memories) || h("p.empty", "Nothing comes close.")];
}

async function found(q) {
  if (document.body.dataset.privacy === "incognito") return h("p.empty", "Search is off in incognito.");
  if (related) return closest(q);
  const matches = await paged("memory/list", { q });
  function onclick() {
    related = true;
    return show();
  }
  return [
    matches.total ? [h("h2", counted(matches.total, "match", "matches")), list(matches)] : h("p.empty", "Nothing has those words."),
    h("p.empty", h("button.quiet", { onclick }, "Show the closest memories")),
  ];
}

async function browsed() {
  const { topics, counts, memories, ...pins } = await paged("memory/browse", typeof chosen === "string" ? { topic: chosen } : {});
  if (!Object.keys(counts).length) return h("p.empty", "Nothing is remembered yet. Talk, or import your chats or notes.");
  const shelves = new Map([
    [FACTS, ["Facts", topics.reduce((sum, each) => sum + each.count, 0)]],
    [LATELY, ["This week"]],
    [EVERYTHING, ["Everything"]],
    ...topics.map(({ topic, count }) => [topic, [topic || "other", count]]),
  ]);
  if (!topics.length) shelves.delete(FACTS);
  if (typeof chosen === "string" && !shelves.has(chosen)) { // Its last fact is gone.
    startAt(null);
    return browsed();
  }
  const open = shelves.has(chosen) ? chosen : topics.length ? FACTS : EVERYTHING;
  const chip = ([value, [label, count]]) =>
    h("button.chip", { name: `shelf ${label}`, ariaPressed: String(value === open), onclick: () => choose(value) }, label, count && h("small", String(count)));
  const [loaded, leftOut] = split(pins);
  return [
    shelf("Always in mind", "recalled for every question", loaded, (each) => pinRows(each, row)),
    shelf("Pinned, but with no room", "unpin some, or choose a model with a larger window", leftOut, (each) => pinRows(each, row)),
    h("h2", "Memories"),
    !topics.length && h("p.muted.not-forming", $("not-forming").textContent),
    h("div.chips", [...shelves].map(chip)),
    await contents(open, { memories, total: shelves.get(open)[1] }),
  ];
}

async function contents(open, facts) {
  if (open === LATELY) return digest();
  return list(open === EVERYTHING ? await paged("memory/list", {}) : facts);
}

async function digest() {
  const { learned, changed, summaries } = await api.get("digest");
  const shelves = [shelf("Learned", "", learned), shelf("Changed", "", changed), shelf("Summaries", "", summaries)];
  return shelves.some(Boolean) ? shelves : h("p.empty", "Nothing new this week.");
}

function startAt(value) {
  [chosen, pages, related] = [value, 1, false];
}

function choose(value) {
  startAt(value);
  show();
}

function add() {
  const text = h("textarea", { rows: 3, ariaLabel: "Text", required: true });
  const subject = h("input", { ariaLabel: "Topic", placeholder: "Topic (optional)" });
  const pinned = h("input", { type: "checkbox" });
  async function submit() {
    await api.post("memory/put", { content: text.value, subject: subject.value.trim() || null, pinned: pinned.checked });
    announceChange();
    if (pinned.checked) warnOfPins();
  }
  dialog("Add a memory", [text, subject, h("label.row", pinned, "Recall it for every question")], { action: "Remember", submit });
}

function showImported() {
  $("query").value = "";
  startAt(EVERYTHING);
  announceChange();
}

$("query").oninput = () => {
  startAt(chosen); // At once, since a poll may draw these words before the timer does.
  clearTimeout(typing);
  typing = setTimeout(() => show(), 200);
};
$("search").onsubmit = (event) => event.preventDefault();
$("add").onclick = add;
$("import").onclick = () => $("importing").hidden && $("import-file").click();
$("import-file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) importFile(file, showImported);
};
$("export").onclick = oneAtATime(async () => {
  toast("Preparing the export…");
  await api.download("memory/export", "pagefault-export.json");
});
