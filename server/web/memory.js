// The memory browser.
import * as api from "./api.js";
import { $, counted, dialog, fill, h, toast } from "./dom.js";
import { announceChange, rows } from "./record.js";

const PAGE = 100;
const LATELY = Symbol("the digest");
let topic = null; // A topic's name, LATELY, or null for all.
let edition = 0; // Only the newest request may draw.

export async function show() {
  const mine = ++edition;
  const q = $("query").value.trim();
  const shelves = await (q ? found(q) : browsed());
  if (mine !== edition) return;
  const onTopic = document.activeElement.matches(".chip");
  fill($("shelves"), shelves);
  if (onTopic) $("shelves").querySelector(".chip[aria-pressed=true]")?.focus();
}

const shelf = (title, note, memories) => memories.length > 0 && [h("h2", title, h("small", note)), rows(memories)];

async function found(q) {
  const { memories, by } = await api.get("memory/search", { q });
  if (by === "nothing") return h("p.empty", "Search is off in incognito.");
  return shelf("Results", `by ${by}`, memories) || h("p.empty", "Nothing matches.");
}

async function browsed() {
  const filter = { limit: PAGE, ...(typeof topic === "string" && { topic }) };
  const { identity, topics, memories, counts } = await api.get("memory/browse", filter);
  if (topic !== null && !memories.length) return choose(null);
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const chips = topics.map((each) => chip([each.topic || "other", h("small", String(each.count))], each.topic));
  return [
    shelf("Identity", "loaded for every question", identity),
    topics.length > 0 && [
      h("h2", "Topics"),
      h("div.chips", chip("All", null), chip("This week", LATELY), chips),
      topic === LATELY ? await digest() : paged(memories, filter, 0),
    ],
    h("p.empty", total ? `${counted(total)} in all. Search finds your messages too.` : "Nothing is remembered yet. Talk, or import a ChatGPT or Claude export."),
  ];
}

async function digest() {
  const { learned, changed, summaries } = await api.get("digest");
  const shelves = [shelf("Learned", "", learned), shelf("Changed", "", changed), shelf("Summaries", "", summaries)];
  return shelves.some(Boolean) ? shelves : h("p.empty", "Nothing new this week.");
}

function choose(value) {
  topic = value;
  show();
}

const chip = (label, value) => h("button.chip", { ariaPressed: String(topic === value), onclick: () => choose(value) }, label);

function paged(memories, filter, offset) {
  async function onclick({ target }) {
    const next = await api.get("memory/browse", { ...filter, offset: offset + PAGE });
    target.replaceWith(paged(next.memories, filter, offset + PAGE));
  }
  return h("div", memories.length > 0 && rows(memories), memories.length === PAGE && h("button.quiet", { onclick }, "Show more"));
}

function add() {
  const text = h("textarea", { rows: 3, ariaLabel: "Text", required: true });
  const subject = h("input", { ariaLabel: "Topic", placeholder: "Topic (optional)" });
  const pinned = h("input", { type: "checkbox" });
  async function submit() {
    await api.post("memory/put", { content: text.value, subject: subject.value.trim() || null, pinned: pinned.checked });
    announceChange();
  }
  dialog("Add a memory", [text, subject, h("label.row", pinned, "Load it for every question")], { action: "Remember", submit });
}

async function importFile({ target }) {
  const [file] = target.files;
  if (!file) return;
  Object.assign($("import"), { disabled: true, textContent: "Importing…" });
  try {
    const { added, known, skipped } = await api.post("memory/import", file);
    const skips = Object.entries(skipped).map(([reason, count]) => ` Skipped ${count}: ${reason}.`);
    toast(`Added ${counted(added)}; ${known.toLocaleString()} already stored.${skips.join("")}`);
    announceChange();
  } finally {
    Object.assign($("import"), { disabled: false, textContent: "Import" });
    target.value = "";
  }
}

let typing;
$("query").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(show, 200);
};
$("search").onsubmit = (event) => event.preventDefault();
$("add").onclick = add;
$("import").onclick = () => $("import-file").click();
$("import-file").onchange = importFile;
$("export").onclick = () => api.download("memory/export", "pagefault-export.json");
