// How a reply came about: the window, its faults and their reloads.
import { counted, fill, h } from "./dom.js";
import { rows } from "./record.js";

/** `load` gives the memories, and is called when the trace is opened. */
export function traceView({ paged, reloaded, handled, tokens, budget, fault_probability: probability }, load, timings) {
  const size = `${tokens.toLocaleString()} of ${budget.toLocaleString()} tokens`;
  const summary = h(
    "summary",
    h("span.gauge", { role: "img", title: size, ariaLabel: size }, h("span", { style: `width: ${(100 * tokens) / budget}%` })),
    paged ? `${paged} recalled` : "nothing older recalled",
    reloaded.length > 0 && h("span.tag.fault", handled?.some(Boolean) ? "used a tool" : "looked again"),
  );
  const figures = [
    `Memories took ${size}`,
    probability != null && `${Math.round(100 * probability)}% unsure`,
    timings && `first word after ${timings.first_token.toFixed(1)} s`,
  ];
  const body = h("div");
  async function ontoggle() {
    if (!details.open) return;
    const { memories, faults, recent } = await load();
    fill(
      body,
      h("p.muted", figures.filter(Boolean).join(" · ")),
      memories.length > 0 && [h("h3", "Recalled"), rows(memories)],
      faults.map((fault, at) => [h("h3.fault", handled?.[at] ? "Asked a tool" : faultLine(fault.topic, reloaded[at])), fault.memories.length > 0 && rows(fault.memories)]),
      recent.length > 0 && h("p.muted", `It also saw the last ${counted(recent.length, "message", "messages")}.`),
    );
    details.scrollIntoView({ block: "nearest" });
  }
  const details = h("details.trace", { ontoggle }, summary, body);
  return details;
}

export const faultLine = (topic, reloaded) =>
  `Looked again${topic ? ` for “${topic}”` : ""}: ${reloaded ? `recalled ${reloaded} more` : "found nothing more"}`;
