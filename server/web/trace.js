// How a reply came about: the window, its faults and their reloads.
import { counted, fill, h } from "./dom.js";
import { rows } from "./record.js";

/** `load` gives the memories, and is called when the trace is opened. */
export function traceView({ paged, reloaded, handled, tokens, budget, fault_probability: probability }, load, timings) {
  const size = `${tokens.toLocaleString()} of ${budget.toLocaleString()} tokens`;
  const summary = h(
    "summary",
    h("span.gauge", { role: "img", title: size, ariaLabel: size }, h("span", { style: `width: ${(100 * tokens) / budget}%` })),
    paged ? `${paged} recalled` : "nothing recalled",
    reloaded.length > 0 && h("span.tag.fault", counted(reloaded.length, "fault", "faults")),
  );
  const figures = [
    `Window: ${size}`,
    probability != null && `fault probability ${probability.toFixed(2)}`,
    timings && `first token after ${timings.first_token.toFixed(1)} s`,
  ];
  const body = h("div");
  async function ontoggle() {
    if (!details.open) return;
    const { memories, faults, recent } = await load();
    fill(
      body,
      h("p.muted", figures.filter(Boolean).join(" · ")),
      memories.length > 0 && [h("h3", "Paged in"), rows(memories)],
      faults.map((fault, at) => [h("h3.fault", handled?.[at] ? "Fault passed to a handler" : faultLine(fault.topic, reloaded[at])), fault.memories.length > 0 && rows(fault.memories)]),
      recent.length > 0 && h("p.muted", `It also saw the last ${counted(recent.length, "message", "messages")}.`),
    );
  }
  const details = h("details.trace", { ontoggle }, summary, body);
  return details;
}

export const faultLine = (topic, reloaded) =>
  `${topic ? `Fault on “${topic}”` : "Fault"}: ${reloaded ? `reloaded ${reloaded} more` : "nothing more to load"}`;
