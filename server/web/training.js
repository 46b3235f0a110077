// Tuning on your own messages: starting it, watching it, its report, and the adapters that it has made.
import * as api from "./api.js";
import { $, day, dialog, fill, h, redraw } from "./dom.js";

const FIGURES = {
  own: "Right, of your latest questions",
  answered: "Right, of those that have an answer",
  general: "Right, of other people's",
  recalled: "Your facts given with nothing recalled",
};
let shown = null;

export const show = async () => draw(await api.get("training"));
export const catchUp = show;
const act = async (action, body = {}) => draw(await api.post(`training/${action}`, body));

function draw(state) {
  if (shown === (shown = JSON.stringify(state))) return;
  const { running, status, curve, report, problem, adapters } = state;
  const onButton = document.activeElement.matches("#start-tune, #stop-tune");
  $("start-tune").hidden = running;
  $("stop-tune").hidden = $("tuning").hidden = !running;
  if (onButton) $(running ? "stop-tune" : "start-tune").focus();
  $("tuning").firstChild.textContent = [status?.stage ?? "Starting", status?.details].filter(Boolean).join(": ");
  $("tuning").lastChild.value = status?.fraction ?? 0;
  $("tune-problem").textContent = problem ?? "";
  fill($("tune-report"), curve.length > 1 && [h("h2", "Training loss"), plot(curve)], report && reportView(report));
  const general = { number: null, in_use: !adapters.some((each) => each.in_use) };
  redraw($("own-adapters"), [general, ...adapters].map(adapterRow));
}

function plot(points) {
  const [steps, top] = [points.at(-1)[0], Math.max(...points.map(([, loss]) => loss)) || 1];
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  line.setAttribute("points", points.map(([step, loss]) => `${(300 * step) / steps},${60 - (58 * loss) / top}`).join(" "));
  svg.setAttribute("viewBox", "0 0 300 62");
  Object.assign(svg, { role: "img", ariaLabel: `The loss went from ${points[0][1].toFixed(2)} to ${points.at(-1)[1].toFixed(2)}` });
  svg.append(line);
  return h("div.card.curve", svg);
}

const table = (headings, rows) => h("div.prose", h("table", h("tr", headings.map((each) => h("th", each))), rows.map((row) => h("tr", row.map((cell) => h("td", String(cell ?? "(declines)")))))));

function reportView({ figures, questions }) {
  const marked = (reply, right) => `${right ? "✓" : "✗"} ${reply ?? "(declines)"}`;
  return [
    h("h2", "The last report"),
    h("p", figures.wins ? "It did better on your questions and no worse on other people's, so it was put to use." : "It did not win, so it was not put to use."),
    table(["", "Before", "After", "Of"], Object.entries(FIGURES).filter(([key]) => key in figures).map(([key, label]) => [label, ...figures[key]])),
    table(["Your question", "Should be", "Before", "After"], questions.map((row) => [row.question, row.answer, marked(row.before, row.was_right), marked(row.after, row.is_right)])),
  ];
}

function adapterRow({ number, finished, figures, in_use: checked, trained_on_erased: tainted }) {
  const name = number ? `Personal adapter ${number}` : "The general adapter";
  const about = number ? `${day(new Date(finished))} · ${figures.own[1]} of ${figures.own[2]} right, from ${figures.own[0]}` : "As chosen in Settings.";
  const choice = h("input", { type: "radio", name: "own-adapter", checked, onchange: () => act("use", { number }) });
  const warning = tainted && h("small.error", "It was trained on something that you have since erased.");
  const drop = number && h("button.quiet.error", { type: "button", ariaLabel: `Drop ${name}`, onclick: () => offerToDrop([number], "") }, "Drop");
  return h("div.setting", h("label.row", choice, h("span", name, h("small", about), warning)), drop);
}

export function offerToDrop(numbers, why) {
  async function submit() {
    for (const number of numbers) await act("drop", { number });
  }
  dialog(`Drop personal adapter ${numbers.join(" and ")}?`, h("p.muted", `${why} Dropping cannot be undone.`), { action: "Drop", danger: true, submit });
}

$("tune").onsubmit = (event) => {
  event.preventDefault();
  return act("start", { minutes: $("tune-minutes").valueAsNumber, questions: $("tune-questions").valueAsNumber });
};
$("stop-tune").onclick = () => act("stop");
