// The turn that is under way.
import * as api from "./api.js";
import * as composer from "./composer.js";
import { $, alertUser, dialog, fill, h } from "./dom.js";
import { markdown } from "./markdown.js";
import { announceChange } from "./record.js";
import * as timeline from "./timeline.js";
import { faultLine, traceView } from "./trace.js";

const NOT_KEPT = { paused: "Not kept: memory is paused", incognito: "Not kept: incognito" };
let running = null;

async function send() {
  const message = !running && composer.take();
  if (!message) return;
  const bubble = h("div.bubble", message.image && h("img", { src: message.image, alt: "Attached image" }), message.text);
  const live = begin(timeline.article("user", new Date(), bubble));
  const detached = document.body.dataset.privacy === "persistent"; // Otherwise there is nothing to come back to.
  const refusal = await follow(api.events("POST", api.query("turn", { detached }), { ...message, confirms: true }, live.abort.signal), live);
  if (!refusal) return;
  composer.giveBack(message);
  alertUser(refusal.message);
}

/** Go on with the reply that this tab was reading before it was reloaded. */
export async function resume() {
  const id = sessionStorage.turn;
  if (!id) return;
  delete sessionStorage.turn;
  const live = begin(null);
  await follow(api.events("GET", api.query("turn/events", { id }), undefined, live.abort.signal), live);
  announceChange(); // If it had ended, its reply is there.
}

export async function stop() {
  const live = running;
  if (!live) return;
  live.stopping = true;
  if (live.id && (await api.post("turn/cancel", { id: live.id })).cancelled) live.abort.abort();
}

function begin(question) {
  const [prose, progress, now] = [h("div.prose"), h("p.progress", "Recalling"), new Date()];
  const reply = timeline.article("assistant", now, prose, progress);
  const live = { question, reply, prose, progress, now, text: "", faults: [], abort: new AbortController() };
  setRunning(live, true);
  timeline.append([question, reply].filter(Boolean));
  return live;
}

/** Returns the error if the turn never started. */
async function follow(events, live) {
  try {
    for await (const event of events) {
      const wasAtEnd = timeline.atEnd();
      await handlers[event.type]?.(event, live);
      if (wasAtEnd) timeline.scrollToEnd();
    }
    if (live.progress.isConnected) throw new Error("The reply broke off.");
    delete sessionStorage.turn;
  } catch (error) {
    if (!live.id) {
      timeline.remove([live.question, live.reply].filter(Boolean));
      return error;
    }
    if (live.progress.isConnected) handlers[live.abort.signal.aborted ? "cancelled" : "error"](error, live);
  } finally {
    setRunning(live, false);
  }
}

const handlers = {
  start({ id, ahead, privacy }, live) {
    Object.assign(live, { id, privacy });
    sessionStorage.turn = id;
    if (live.question) live.question.dataset.turn = id; // It is stored under this id, and must not be drawn twice.
    if (ahead) live.progress.textContent = `Waiting behind ${ahead} more`;
    if (live.stopping) return stop();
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
    live.prose.before(h("p.muted", `${{ calc: "Calculator", web: "Web search", tool: "Tool" }[handler] ?? handler}: ${request}`));
    fill(live.prose, (live.text = ""));
  },
  reload: ({ memories }, live) => (live.faults.at(-1).memories = memories),
  async memory({ outcome }, live) {
    live.managed = !live.window; // No model replied, so there is no trace.
    if (outcome === "erased") announceChange();
  },
  window: (event, live) => (live.window = event),
  done(event, { question, reply, prose, progress, now, faults, managed, privacy, window: { memories, recent, tokens, budget } }) {
    const reloaded = faults.map((fault) => fault.memories.length);
    const trace = { paged: memories.length, reloaded, handled: faults.map((fault) => fault.handled), tokens, budget, fault_probability: event.fault_probability };
    prose.classList.toggle("refused", event.refused);
    const kept = new Set([...memories, ...faults.flatMap((fault) => fault.memories), ...(event.stored ? recent : [])].map(({ id }) => id));
    prose.after(timeline.sources(event.sources.filter((id) => kept.has(id))) || "", timeline.unfinished(event.finish_reason) || "");
    if (managed) progress.remove();
    else progress.replaceWith(traceView(trace, () => ({ memories, faults, recent }), event.timings));
    if (!event.stored) return reply.append(h("span.stamp", NOT_KEPT[privacy] ?? "Not kept"));
    if (question) timeline.sign(question, event.question_id, now);
    timeline.sign(reply, event.reply_id, new Date());
  },
  cancelled(_, live) {
    live.prose.classList.add("refused");
    breakOff(live, timeline.unfinished("stopped"));
  },
  error({ message }, live) {
    breakOff(live, timeline.unfinished("failed"));
    alertUser(message);
  },
};

function breakOff({ id, privacy, question, reply, progress, now }, notice) {
  progress.replaceWith(notice);
  if (privacy !== "persistent") return;
  if (question) timeline.sign(question, id, now); // A message is stored under its turn's id.
  reply.dataset.after = id;
}

function setRunning(live, isRunning) {
  const onButton = document.activeElement.matches("#send, #stop");
  running = isRunning ? live : null;
  $("send").hidden = isRunning;
  $("stop").hidden = !isRunning;
  live.reply.ariaBusy = String(isRunning);
  for (const each of [live.question, live.reply]) each?.classList.toggle("live", isRunning);
  if (onButton) $("text").focus();
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  send();
};
$("stop").onclick = stop;
