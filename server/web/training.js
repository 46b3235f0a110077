// Tuning on your own messages: starting it, watching it, its report, and the adapters that it has made.
import * as api from "./api.js";
import { $, day, dialog, fill, h, redraw, shortName } from "./dom.js";

const FIGURES = {
  own: "Right, of your latest questions",
  answered: "Right, of those that have an answer",
  general: "Right, of other people's",
  recalled: "Your facts given with nothing recalled",
};
let shown = null;

export const show = async () => draw(await api.get("training"));
export const catchUp = show;

async function act(action, body = {}) {
  try {
    draw(await api.post(`training/${action}`, body));
  } catch (error) {
    if (shown) drawAdapters(JSON.parse(shown).adapters); // A refused choice is put back.
    throw error;
  }
  dispatchEvent(new Event("settingschange")); // The bar names the adapter.
}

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
  drawAdapters(adapters);
}

function drawAdapters(adapters) {
  const general = { number: null, usable: true, in_use: !adapters.some((each) => each.in_use) };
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

const row = (tag, cells) => h("tr", cells.map((cell) => h(tag, cell)));
const table = (headings, rows) => h("div.prose", h("table.report", row("th", headings), rows));
const marked = (reply, right) => `${right ? "✓" : "✗"} ${reply ?? "(declines)"}`;

/** A question once, and under it each different way in which it went. */
function questionRows([question, askings]) {
  const ways = Map.groupBy(askings, (each) => JSON.stringify(each)).values();
  function way([{ answer, before, after, was_right, is_right }, ...repeats]) {
    const note = [!answer && "the answer was not recalled", repeats.length && `asked ${repeats.length + 1} times`].filter(Boolean).join(", ");
    return row("td", [[answer ?? "(declines)", h("small", note)], marked(before, was_right), marked(after, is_right)]);
  }
  return [h("tr.question", h("th", { colSpan: 3 }, question)), [...ways].map(way)];
}

function reportView({ figures, questions }) {
  const figureRow = ([key, label]) => key in figures && row("td", [label, ...figures[key].slice(0, 2).map((count) => `${count} of ${figures[key][2]}`)]);
  return [
    h("h2", "The last report"),
    h("p", figures.wins ? "It did better on your questions and no worse on other people's, so it was put to use." : "It did not win, so it was not put to use."),
    table(["", "Before", "After"], Object.entries(FIGURES).map(figureRow)),
    h("h2", "Your questions"),
    h("p.muted", "Most are asked twice: with the answer recalled, and without it, when the right reply is to decline."),
    table(["Should be", "Before", "After"], [...Map.groupBy(questions, (each) => each.question)].map(questionRows)),
  ];
}

function adapterRow({ number, finished, figures, tuned_from, usable, in_use: checked, trained_on_erased: tainted }) {
  const name = number ? `Personal adapter ${number}` : "The general adapter";
  const [before, after, asked] = figures?.own ?? [];
  const notes = [
    h("small", number ? `${day(new Date(finished))} · ${after} of your ${asked} questions right (${before} before the tune)` : "Or whichever model is chosen in Settings."),
    !usable && h("small", `Set aside. It can answer only while the adapter “${shortName(tuned_from)}” is chosen in Settings.`),
    tainted && h("small.error", "It was trained on something that you have since erased."),
  ];
  const choice = h("input", { type: "radio", name: "own-adapter", value: number ?? 0, checked, disabled: !usable, onchange: () => act("use", { number }) });
  const drop = number && h("button.quiet.error", { type: "button", name: `drop ${number}`, ariaLabel: `Drop ${name}`, onclick: () => offerToDrop([number], "") }, "Drop");
  return h("div.setting", h("label.row", choice, h("span", name, notes)), drop);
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
