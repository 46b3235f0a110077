// The memory browser.
import * as api from "./api.js";
import { $, counted, dialog, h, redraw } from "./dom.js";
import { importFile } from "./import.js";
import { announceChange, rows } from "./record.js";

const PAGE = 50;
const [FACTS, LATELY, EVERYTHING] = ["facts", "lately", "everything"].map(Symbol);
let chosen = null; // One of those, or a topic's name. Null is the facts, if there are any.
let pages = 1;
let related = false; // Search by meaning, and not for the words.
let edition = 0; // Only the newest request may draw.
let drawn = null; // The store's revision.
let typing; // The timer that waits for more letters.

export async function show() {
  clearTimeout(typing);
  const mine = ++edition;
  const q = $("query").value.trim();
  const shelves = await (q ? found(q) : browsed());
  if (mine === edition) redraw($("shelves"), shelves);
}

export async function catchUp(revision) {
  if (revision !== drawn) await show();
  drawn = revision;
}

const shelf = (title, note, memories) => memories.length > 0 && [h("h2", title, h("small", note)), rows(memories)];

async function paged(path, filter, total) {
  const answers = await Promise.all(Array.from({ length: pages }, (_, page) => api.get(path, { ...filter, limit: PAGE, offset: page * PAGE })));
  const memories = answers.flatMap((answer) => answer.memories);
  total ??= answers[0].total;
  function onclick() {
    pages++;
    show();
  }
  const more = memories.length < total && h("button.quiet", { name: "more", onclick }, "Show more");
  return { total, list: total > 0 && [rows(memories), more] };
}

async function found(q) {
  if (document.body.dataset.privacy === "incognito") return h("p.empty", "Search is off in incognito.");
  if (related) return shelf("Closest", "these may not match", (await api.get("memory/search", { q })).memories) || h("p.empty", "Nothing comes close.");
  const { total, list } = await paged("memory/list", { q });
  function onclick() {
    related = true;
    show();
  }
  return [
    list ? [h("h2", counted(total, "match", "matches")), list] : h("p.empty", "Nothing has those words."),
    h("p.empty", h("button.quiet", { onclick }, "Show the closest memories")),
  ];
}

async function browsed() {
  const { identity, topics, counts } = await api.get("memory/browse", { limit: 1 });
  if (!Object.keys(counts).length) return h("p.empty", "Nothing is remembered yet. Talk, or import your chats or notes.");
  const shelves = new Map([
    [FACTS, ["Facts", topics.reduce((sum, each) => sum + each.count, 0)]],
    [LATELY, ["This week"]],
    [EVERYTHING, ["Everything"]],
    ...topics.map(({ topic, count }) => [topic, [topic || "other", count]]),
  ]);
  if (!topics.length) shelves.delete(FACTS);
  const open = shelves.has(chosen) ? chosen : topics.length ? FACTS : EVERYTHING;
  const chip = ([value, [label, count]]) =>
    h("button.chip", { name: `shelf ${label}`, ariaPressed: String(value === open), onclick: () => choose(value) }, label, count && h("small", String(count)));
  return [shelf("Always in mind", "recalled for every question", identity), h("h2", "Memories"), h("div.chips", [...shelves].map(chip)), await contents(open, shelves.get(open)[1])];
}

async function contents(open, count) {
  if (open === LATELY) return digest();
  if (open === EVERYTHING) return (await paged("memory/list", {})).list;
  return (await paged("memory/browse", open === FACTS ? {} : { topic: open }, count)).list;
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
  typing = setTimeout(show, 200);
};
$("search").onsubmit = (event) => event.preventDefault();
$("add").onclick = add;
$("import").onclick = () => $("importing").hidden && $("import-file").click();
$("import-file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) importFile(file, showImported);
};
$("export").onclick = () => api.download("memory/export", "pagefault-export.json");
