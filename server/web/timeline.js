// The one endless timeline, and the turn that is under way.
import * as api from "./api.js";
import { $, clock, day, dialog, fill, h, saidAt, toast } from "./dom.js";
import { markdown } from "./markdown.js";
import { inspect } from "./record.js";
import { faultLine, traceView } from "./trace.js";

const [scroller, messages, text] = [$("scroller"), $("messages"), $("text")];
let cursor = null; // Of the page before the first one shown.
let edition = 0; // Rises when the timeline is drawn anew, so that a late page is dropped.
let running = null; // The AbortController of the turn under way.
let image = null; // A data: URL, waiting to be sent.
let privacy = null;

export async function setPrivacy(mode) {
  const before = privacy;
  privacy = mode;
  if (mode !== before) await reload();
}

export async function reload() {
  const mine = ++edition;
  const page = privacy === "incognito" ? { messages: [], next: null } : await api.get("timeline");
  if (mine !== edition) return;
  fill(messages, page.messages.map(stored), [...messages.querySelectorAll(".live")]);
  settle(page.next);
  scrollToEnd();
}

/** Show what was said elsewhere, as in the terminal, unless that would take away what is being read. */
export async function catchUp() {
  if (running || privacy !== "persistent" || !atEnd()) return;
  const [last] = (await api.get("timeline", { limit: 1 })).messages;
  const shown = [...messages.querySelectorAll("article")].map((each) => each.dataset.id).filter(Boolean);
  if (!running && (last ? !shown.includes(last.id) : shown.length)) await reload();
}

export const scrollToEnd = () => (scroller.scrollTop = scroller.scrollHeight);
const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;

async function showEarlier() {
  if (!cursor) return;
  const [mine, before] = [edition, cursor];
  const page = await api.get("timeline", { before });
  if (mine !== edition || before !== cursor) return;
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  messages.prepend(...page.messages.map(stored));
  settle(page.next);
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
}

function settle(next = cursor) {
  cursor = next;
  $("earlier").hidden = !cursor;
  $("welcome").hidden = messages.children.length > 0 || privacy === "incognito";
  for (const old of messages.querySelectorAll(".day")) old.remove();
  let last;
  for (const article of messages.querySelectorAll("article")) {
    if (article.dataset.day !== last) article.before(h("h2.day", (last = article.dataset.day)));
  }
}

function article(role, date, ...children) {
  const element = h(role === "assistant" ? "article.reply" : "article.said", children);
  element.dataset.day = day(date);
  return element;
}

function sign(element, id, date, note) {
  element.dataset.id = id;
  const stamp = h("button.stamp", { title: "History, correct or delete", onclick: () => inspect(id) }, clock(date), note);
  element.append(stamp);
  return element;
}

function stored(memory) {
  const { id, content, metadata, source_role: role, speaker } = memory;
  const picture = metadata.image && h("img", { alt: "Attached image" });
  if (picture) api.fileUrl(`media/${encodeURIComponent(metadata.image)}`).then((url) => (picture.src = url), () => picture.remove());
  const body = role === "assistant" ? h(metadata.refused ? "div.prose.refused" : "div.prose", markdown(content)) : h("div.bubble", picture, content);
  const recorded = Array.isArray(metadata.trace?.reloaded) && metadata.trace.budget >= 0 && metadata.trace.tokens >= 0;
  const trace = recorded && traceView(metadata.trace, () => api.get("turn/trace", { id }));
  const note = [speaker, memory.supersedes && "corrected"].filter(Boolean).map((each) => ` · ${each}`);
  return sign(article(role, saidAt(memory), body, trace), id, saidAt(memory), note);
}

async function send() {
  const body = { text: text.value.trim() || (image && "[image]"), image, confirms: true };
  if (running || !body.text) return;
  const now = new Date();
  const [prose, progress] = [h("div.prose"), h("p.progress", "Recalling")];
  const question = article("user", now, h("div.bubble", image && h("img", { src: image, alt: "Attached image" }), body.text));
  const reply = article("assistant", now, prose, progress);
  const live = { question, reply, prose, progress, now, text: "", faults: [] };
  compose("", null);
  setRunning(new AbortController(), live);
  messages.append(question, reply);
  settle();
  scrollToEnd();
  try {
    for await (const event of api.turn(body, running.signal)) {
      const follow = atEnd();
      handlers[event.type]?.(event, live);
      if (follow) scrollToEnd();
    }
    if (progress.isConnected) throw new Error("The daemon stopped in the middle of the turn.");
  } catch (error) {
    if (running.signal.aborted) handlers.cancelled({}, live);
    else if (live.accepted) handlers.error(error, live);
    else giveBack(body, live, error);
  }
  setRunning(null, live);
}

function giveBack(body, { question, reply }, error) {
  question.remove();
  reply.remove();
  settle();
  compose([body.text, text.value].filter(Boolean).join("\n"), body.image);
  toast(error.message);
}

const handlers = {
  start({ ahead }, live) {
    live.accepted = true;
    if (ahead) live.progress.textContent = `Waiting behind ${ahead} more`;
  },
  loading: (_, live) => (live.progress.textContent = "Loading the model"),
  token(event, live) {
    live.progress.textContent = "";
    fill(live.prose, markdown((live.text += event.text)));
  },
  fault({ topic, reloaded }, live) {
    live.faults.push({ topic, memories: [] });
    fill(live.progress, h("span.fault", faultLine(topic, reloaded)));
    fill(live.prose, (live.text = ""));
  },
  confirm({ call, tool, arguments: values }) {
    let answered = false;
    function answer(allow) {
      answered = true;
      return api.post("turn/confirm", { call, allow });
    }
    const box = dialog(`Run ${tool}?`, h("pre", JSON.stringify(values, null, 2)), { action: "Run", danger: true, submit: () => answer(true) });
    box.addEventListener("close", () => answered || answer(false).catch(() => {})); // It may have timed out.
  },
  handled({ handler, request }, live) {
    live.faults.push({ topic: request, memories: [], handled: true });
    live.prose.before(h("p.muted", `${handler}: ${request}`));
    fill(live.prose, (live.text = ""));
  },
  reload: ({ memories }, live) => (live.faults.at(-1).memories = memories),
  window: (event, live) => (live.window = event),
  done(event, { question, reply, prose, progress, now, faults, window: { memories, recent, tokens, budget } }) {
    const reloaded = faults.map((fault) => fault.memories.length);
    const trace = { paged: memories.length, reloaded, handled: faults.map((fault) => fault.handled), tokens, budget, fault_probability: event.fault_probability };
    prose.classList.toggle("refused", event.refused);
    progress.replaceWith(traceView(trace, () => ({ memories, faults, recent }), event.timings));
    if (!event.stored) return reply.append(h("span.stamp", "not stored"));
    sign(question, event.question_id, now);
    sign(reply, event.reply_id, new Date());
  },
  cancelled: (_, live) => live.progress.replaceWith(h("p.muted", "Stopped. This reply is not stored.")),
  error: ({ message }, live) => live.progress.replaceWith(h("p.error", message)),
};

function setRunning(controller, { question, reply }) {
  running = controller;
  $("send").hidden = Boolean(running);
  $("stop").hidden = !running;
  reply.ariaBusy = String(Boolean(running));
  for (const each of [question, reply]) each.classList.toggle("live", Boolean(running));
}

function compose(value, url) {
  text.value = value;
  image = url;
  $("attachment").hidden = !url;
  fill($("attachment"), url && [h("img", { src: url, alt: "" }), "Remove"]);
  fit();
}

function fit() {
  text.style.height = "auto";
  text.style.height = `${text.scrollHeight}px`;
}

function attach(file) {
  if (!file?.type.startsWith("image/")) return;
  const reader = new FileReader();
  reader.onload = () => compose(text.value, reader.result);
  reader.readAsDataURL(file);
  $("image-file").value = "";
}

export const stop = () => running?.abort();

$("composer").onsubmit = (event) => {
  event.preventDefault();
  text.focus();
  send();
};
text.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
};
text.oninput = fit;
text.onpaste = (event) => attach(event.clipboardData.files[0]);
$("stop").onclick = stop;
$("attach").onclick = () => $("image-file").click();
$("image-file").onchange = (event) => attach(event.target.files[0]);
$("attachment").onclick = () => compose(text.value, null);
$("earlier").onclick = showEarlier;
new IntersectionObserver((entries) => entries.at(-1).isIntersecting && showEarlier(), { root: scroller }).observe($("earlier"));
