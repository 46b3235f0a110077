// The turn that is under way.
import * as api from "./api.js";
import * as composer from "./composer.js";
import { $, alertUser, announceChange, dialog, fill, h } from "./dom.js";
import { markdown } from "./markdown.js";
import * as notices from "./notices.js";
import * as timeline from "./timeline.js";
import { faultLine, traceView } from "./trace.js";

const NOT_KEPT = { paused: "Not kept: memory is paused", incognito: "Not kept: incognito" };
let running = null;

/** Returns whether the daemon took it. */
async function send(message) {
  const bubble = h("div.bubble", message.image && h("img", { src: message.image, alt: "Attached image" }), message.text);
  const live = begin(timeline.article("user", new Date(), bubble));
  const detached = document.body.dataset.privacy === "persistent"; // Otherwise there is nothing to come back to.
  const body = { ...message, confirms: true, offer: (live.offer = notices.answerable()) };
  const refusal = await follow(api.events("POST", api.query("turn", { detached }), body, live.abort.signal), live);
  if (refusal) alertUser(refusal.message);
  return !refusal;
}

/** A button's command. With a `prompt`, it first asks for the words that follow it. */
function command(name, prompt, note) {
  if (!prompt) return send({ text: name });
  const words = h("input", { ariaLabel: prompt, maxLength: 2000 });
  const submit = () => void send({ text: `${name} ${words.value}`.trim() });
  dialog(prompt, [words, h("p.muted", note)], { action: name === "/forget" ? "Show the list" : "Remember", submit });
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
  const live = { question, reply, prose, progress, now, text: "", faults: [], notices: [], abort: new AbortController() };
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
    live.notices.forEach(notices.show); // Now, so that the timeline is free to draw what they change.
  }
}

const handlers = {
  start({ id, ahead, privacy }, live) {
    Object.assign(live, { id, privacy });
    sessionStorage.turn = id;
    notices.clear(live.offer ?? "");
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
  memory: (event, live) => live.notices.push(event),
  window: (event, live) => (live.window = event),
  done(event, { question, reply, prose, progress, now, faults, privacy, window: { memories, recent, tokens, budget } }) {
    if (!event.question_id) { // A command, which is not stored and may quote a secret.
      progress.remove();
      return timeline.remove([question, reply].filter(Boolean));
    }
    const reloaded = faults.map((fault) => fault.memories.length);
    const trace = { paged: memories.length, reloaded, handled: faults.map((fault) => fault.handled), tokens, budget, fault_probability: event.fault_probability };
    prose.classList.toggle("refused", event.refused);
    const kept = new Set([...memories, ...faults.flatMap((fault) => fault.memories), ...(event.stored ? recent : [])].map(({ id }) => id));
    prose.after(timeline.sources(event.sources.filter((id) => kept.has(id))) || "", timeline.unfinished(event.finish_reason) || "");
    progress.replaceWith(traceView(trace, () => ({ ...event, memories, faults }), event.timings));
    if (!event.stored) return reply.append(h("span.stamp", NOT_KEPT[privacy] ?? `Not kept. ${event.not_stored ?? ""}`));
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
  const onButton = document.activeElement.matches("#send, #stop, #commands *");
  running = isRunning ? live : null;
  $("send").hidden = isRunning;
  $("stop").hidden = !isRunning;
  $("commands").disabled = isRunning;
  live.reply.ariaBusy = String(isRunning);
  for (const each of [live.question, live.reply]) each?.classList.toggle("live", isRunning);
  if (onButton) $("text").focus();
}

$("composer").onsubmit = async (event) => {
  event.preventDefault();
  const message = !running && composer.take();
  if (message && !(await send(message))) composer.giveBack(message);
};
$("stop").onclick = stop;
$("forget").onclick = () => command("/forget", "What should it forget?", "Such as “my PIN”, “this chat” or “everything”. Left empty, it is your last message. You see a list before anything is erased.");
$("remember").onclick = () => command("/remember", "What should it always remember?", "It is recalled for every question. Left empty, it is your last message.");
$("profile").onclick = () => command("/profile");
