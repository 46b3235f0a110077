// How a reply came about: the window, its faults and their reloads, and the prompt as the model got it.
import { counted, fill, h } from "./dom.js";
import { rows } from "./record.js";

const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

/** `load` gives the memories and the prompts, and is called when the trace is opened. */
export function traceView({ paged, reloaded, handled, tokens, budget, fault_probability: probability }, load, timings) {
  const size = `${tokens.toLocaleString()} of ${budget.toLocaleString()} tokens`;
  const summary = h(
    "summary",
    h("span.gauge", { role: "img", title: size, ariaLabel: size }, h("span", { style: `width: ${(100 * tokens) / budget}%` })),
    paged ? `${paged} recalled` : "nothing older recalled",
    reloaded.length > 0 && h("span.tag.fault", handled?.some(Boolean) ? "used a tool" : "looked again"),
  );
  const body = h("div");
  async function ontoggle() {
    if (!details.open) return;
    const { memories, faults, prompts, limits, threshold } = await load();
    const figures = [
      `Memories took ${size}`,
      probability != null && `${percent(probability)} unsure`,
      threshold != null && `it looks again from ${percent(threshold)}`,
      timings && `first word after ${timings.first_token.toFixed(1)} s`,
    ];
    fill(
      body,
      h("p.muted", figures.filter(Boolean).join(" · ")),
      limits && h("p.muted", inWords(limits)),
      memories.length > 0 && [h("h3", "Recalled"), rows(memories)],
      faults.map((fault, at) => [h("h3.fault", handled?.[at] ? "Asked a tool" : faultLine(fault.topic, reloaded[at])), fault.memories.length > 0 && rows(fault.memories)]),
      prompts?.length ? promptViews(prompts, limits.highlight) : h("p.muted", "The exact prompt was not kept, or has gone with an erasure or with age. Memories are shown as they stand now."),
    );
    details.scrollIntoView({ block: "nearest" });
  }
  const details = h("details.trace", { ontoggle }, summary, body);
  return details;
}

function inWords({ memories, reloads, reload_memories, reload_tokens, chat_tokens }) {
  const again = `${counted(reloads, "reload", "reloads")} of ${counted(reload_memories)} and ${reload_tokens} tokens`;
  return `This model's limits: ${counted(memories)}; ${again}${chat_tokens ? `; ${chat_tokens.toLocaleString()} tokens of earlier turns` : ""}.`;
}

function promptViews(prompts, hasHighlight) {
  const message = ({ role, content }, at, all) => h("div.record", h("small", role), h("pre", hasHighlight && at === all.length - 1 ? highlighted(content) : content));
  const earlier = prompts.slice(0, -1).map((each, at) => h("details", h("summary", `Attempt ${at + 1} of ${prompts.length}`), h("div.card", each.map(message))));
  return [h("h3", "Exactly what the model was given"), earlier, h("div.card.prompt", prompts.at(-1).map(message))];
}

/** The highlight is the quoted block before the question. */
const highlighted = (text) => text.split(/((?:^> .*\n)+)(?=\n)/m).map((part, at) => (at === 1 ? h("mark", { title: "The highlight" }, part) : part));

export const faultLine = (topic, reloaded) =>
  `Looked again${topic ? ` for “${topic}”` : ""}: ${reloaded ? `recalled ${reloaded} more` : "found nothing more"}`;
