// The one endless timeline of stored messages.
import * as api from "./api.js";
import { $, clock, day, h, keepingFocus, redraw, saidAt } from "./dom.js";
import { feedback } from "./feedback.js";
import { markdown } from "./markdown.js";
import { inspect, inspectSource } from "./record.js";
import { traceView } from "./trace.js";

const [PAGE, LONGEST_PAGE] = [50, 200];
const [scroller, messages] = [$("scroller"), $("messages")];
const all = (selector) => [...messages.querySelectorAll(selector)];
let cursor = null; // Of the page before the first one shown.
let edition = 0; // Rises when the timeline is drawn anew, so that a late page is dropped.
let fresh = []; // Articles of turns that the page being read may be too old to hold.
let privacy = null;
let drawn = null; // The store's revision that the screen was last compared with.
let outdated = false;
let liveAtErasure = []; // They may quote what was erased, and are dealt with when their turn ends.

/** Have the next `follow` draw anew, wherever the reader is. */
export const outdate = () => (outdated = true);

/** What was erased leaves at once. Other news waits while it would take away what is being read. */
export async function follow(mode, revision, erased) {
  if (liveAtErasure.some((each) => !each.matches(".live"))) erased = true;
  if (erased) liveAtErasure = all(".live");
  outdated ||= erased || mode !== privacy;
  privacy = mode;
  const may = () => privacy === "persistent" && !$("timeline").hidden && atEnd() && !all(".live").length;
  if (erased) remove(all("article:not([data-id], .live)")); // They are not in the store, but may quote it.
  if (!outdated && (revision === drawn || !may())) return;
  const found = await read();
  if (!found || !(outdated || may())) return;
  if (outdated || differs(found.messages)) draw(found);
  [drawn, outdated] = [revision, false];
}

const stateOf = ({ supersedes, pinned }) => `${supersedes ?? ""} ${Boolean(pinned)}`;

function differs(found) {
  const shown = all("[data-id]").map(({ dataset }) => [dataset.id, dataset.state]);
  return String(shown) !== String(found.map((memory) => [memory.id, stateOf(memory)]));
}

/** As many of the last messages as are shown. Null if a later call has overtaken this one. */
async function read() {
  const [mine, wanted] = [++edition, Math.max(PAGE, all("[data-id]").length)];
  const found = { messages: [], next: null };
  fresh = all(".live");
  while (privacy !== "incognito") {
    const limit = Math.min(wanted - found.messages.length, LONGEST_PAGE);
    const page = await api.get("timeline", { limit, ...(found.next && { before: found.next }) });
    found.messages.unshift(...page.messages);
    if (!(found.next = page.next) || found.messages.length >= wanted) break;
  }
  return mine === edition ? found : null;
}

function draw({ messages: found, next }) {
  const kept = fresh.filter((each) => each.isConnected);
  const keptIds = new Set(kept.map(({ dataset }) => dataset.id ?? dataset.turn));
  const wasAtEnd = atEnd();
  keepingPlace(() => {
    redraw(messages, found.filter(({ id }) => !keptIds.has(id)).flatMap(stored), kept);
    settle(next);
  });
  if (wasAtEnd) scrollToEnd();
}

/** The first message in sight that outlives `change` stays where it is on the screen. */
function keepingPlace(change) {
  const tops = () => new Map(all("[data-id]").map((each) => [each.dataset.id, each.getBoundingClientRect().top]));
  const inSight = [...tops()].filter(([, top]) => top >= scroller.getBoundingClientRect().top);
  change();
  const after = tops();
  const [id, top] = inSight.find(([id]) => after.has(id)) ?? [];
  if (id) scroller.scrollTop += after.get(id) - top;
}

export const scrollToEnd = () => (scroller.scrollTop = scroller.scrollHeight);
export const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;

export function append(articles) {
  messages.append(...articles);
  fresh.push(...articles);
  settle();
  scrollToEnd();
}

export function remove(articles) {
  for (const each of articles) each.remove();
  settle();
}

async function showEarlier() {
  if (!cursor) return;
  const [mine, before] = [edition, cursor];
  const page = await api.get("timeline", { before });
  if (mine !== edition || before !== cursor) return;
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  keepingFocus(scroller, () => {
    messages.prepend(...page.messages.flatMap(stored));
    settle(page.next);
  });
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
}

function settle(next = cursor) {
  cursor = next;
  for (const old of all(".day")) old.remove();
  $("earlier").hidden = !cursor;
  $("welcome").hidden = messages.children.length > 0 || privacy === "incognito";
  let last;
  for (const article of all("article")) {
    if (article.dataset.day !== last) article.before(h("h2.day", (last = article.dataset.day)));
  }
}

export function article(role, date, ...children) {
  const element = h(role === "assistant" ? "article.reply" : "article.said", children);
  element.dataset.day = day(date);
  return element;
}

export function sign(element, id, date, { speaker, supersedes, pinned, metadata } = {}) {
  Object.assign(element.dataset, { id, state: stateOf({ supersedes, pinned }) });
  const label = [clock(date), speaker, supersedes && "corrected", pinned && "pinned"].filter(Boolean).join(" · ");
  element.append(h("button.stamp", { name: id, title: "History, correct, pin or delete", onclick: () => inspect(id) }, label));
  if (element.querySelector(".trace")) element.append(feedback(id, metadata?.feedback));
  return element;
}

const UNFINISHED = new Map([
  ["length", "This reply was cut at the token limit."],
  ["content_filter", "This reply was stopped by the model's filter."],
  ["stopped", "Stopped. This reply is not kept."],
  ["failed", "This reply failed, and is not kept."],
]);
export const unfinished = (reason) => UNFINISHED.has(reason) && h("p.error", UNFINISHED.get(reason));

/** Links to the memories that a reply was taken from. */
export const sources = (ids) =>
  ids.length > 0 &&
  h("p.sources", ids.map((id, at) => h("button.link", { type: "button", onclick: () => inspectSource(id) }, ids.length > 1 ? `Source ${at + 1}` : "Source")));

/** A message, and after it the reply that broke off, if one did. */
function stored(memory) {
  const { id, content, metadata, source_role: role } = memory;
  const picture = metadata.image && h("img", { alt: "Attached image" });
  if (picture) api.fileUrl(`media/${encodeURIComponent(metadata.image)}`).then((url) => (picture.src = url), () => picture.remove());
  const body = role === "assistant" ? h(metadata.refused ? "div.prose.refused" : "div.prose", markdown(content)) : h("div.bubble", picture, content);
  const recorded = Array.isArray(metadata.trace?.reloaded) && metadata.trace.budget >= 0 && metadata.trace.tokens >= 0;
  const trace = recorded && traceView(metadata.trace, () => api.get("turn/trace", { id }));
  const cited = recorded && Array.isArray(metadata.trace.sources) ? metadata.trace.sources.map((place) => metadata.loaded?.[place]).filter(Boolean) : [];
  const said = sign(article(role, saidAt(memory), body, sources(cited), unfinished(metadata.finish), trace), id, saidAt(memory), memory);
  const onScreen = messages.querySelector(`[data-after="${CSS.escape(id)}"]`);
  const ending = ["stopped", "failed"].find((each) => metadata[each]);
  const broken = onScreen ?? (ending && article("assistant", saidAt(memory), unfinished(ending)));
  return broken ? [said, broken] : [said];
}

$("earlier").onclick = showEarlier;
new IntersectionObserver((entries) => entries.at(-1).isIntersecting && showEarlier(), { root: scroller }).observe($("earlier"));

// A notice or a growing text box pushes the messages up, and does not cover the last one.
let height = 0;
new ResizeObserver(() => {
  scroller.scrollTop += Math.max(0, height - scroller.clientHeight);
  height = scroller.clientHeight;
}).observe(scroller);
