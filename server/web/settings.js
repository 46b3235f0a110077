// The model switcher and the settings.
import * as api from "./api.js";
import { $, alertUser, h, redraw, shortName } from "./dom.js";

const fields = document.querySelectorAll("#general input[name]");
const handlers = [...document.querySelectorAll("#handlers input")];
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const MOST_SAVED = 20;
let [settings, current] = [{}, null]; // As last shown.
let known = null; // The daemon's last answers.
let edition = 0; // Rises with each change, so that an answer from before it is dropped.

export async function show() {
  const mine = edition;
  const answers = await Promise.all([api.get("settings"), api.get("models"), api.get("status")]);
  if (mine === edition) draw((known = answers));
}

function draw([saved, { choices }, { selected, kv_tokens }]) {
  settings = saved;
  $("controls").hidden = false; // A change made on blank controls would overwrite what is saved.
  current = choices.find((each) => each.model === selected?.model && each.adapter === selected?.adapter);
  choices.sort((a, b) => a.remote - b.remote || a.model.localeCompare(b.model) || (b.adapter ?? "").localeCompare(a.adapter ?? ""));
  redraw($("choices"), choices.map((choice) => choiceRow(choice, choice === current)));

  $("own-threshold").checked = $("threshold").disabled = settings.threshold === null;
  const threshold = settings.threshold ?? current?.threshold;
  $("threshold").value = threshold ?? 0.5;
  $("threshold-value").value = threshold?.toFixed(2) ?? "none";
  for (const field of fields) {
    if (field.type === "checkbox") field.checked = settings[field.name];
    else if (field !== document.activeElement || !field.dataset.typed) field.value = settings[field.name];
  }
  for (const box of handlers) box.checked = settings.handlers.includes(box.value);
  $("kv-size").textContent = `It holds ${kv_tokens.toLocaleString()} tokens that the next reply need not read again.`;
}

export async function catchUp() {
  if (JSON.stringify(await api.get("settings")) !== JSON.stringify(settings)) await show();
}

export async function change(changes) {
  edition++;
  try {
    await api.put("settings", changes);
  } catch (error) {
    putBack();
    throw error;
  }
  dispatchEvent(new Event("settingschange"));
}

/** After a refusal, no control may show a value that does not hold. */
function putBack() {
  for (const field of fields) delete field.dataset.typed;
  if (known) draw(known);
}

function save(field) {
  if (field.checkValidity()) return change({ [field.name]: field.type === "checkbox" ? field.checked : field.valueAsNumber });
  alertUser(`“${field.labels[0].firstElementChild.firstChild.data}” stays at ${settings[field.name]}. ${field.validationMessage}`);
  putBack();
}

/** What is left is saved, since it may have been named only on the command line. */
function switchTo(model, adapter, added = []) {
  const left = current?.adapter ? [[current.adapter, current.model]] : [];
  const models = [...added, ...(current && !current.adapter ? [current.model] : []), ...settings.saved_models];
  return change({
    model,
    adapter,
    saved_models: [...new Set(models)].slice(0, MOST_SAVED),
    saved_adapters: Object.fromEntries([...left, ...Object.entries(settings.saved_adapters)].slice(0, MOST_SAVED)),
  });
}

function choiceRow({ model, adapter, remote, sends_to, leak_rate, validation, report }, checked) {
  const onchange = () => switchTo(model, adapter ?? "none");
  const facts = [
    adapter ? `adapter ${shortName(adapter)}` : remote ? "through its API" : "untuned",
    leak_rate == null ? "guessing not measured" : `guesses on ${percent(leak_rate)} of trick questions`,
    validation.f1 != null && `answers score ${percent(validation.f1)}`,
  ];
  const { [adapter]: isSaved, ...saved_adapters } = settings.saved_adapters;
  const forget = () => change(adapter ? { saved_adapters } : { saved_models: settings.saved_models.filter((name) => name !== model) });
  return h(
    "div.setting",
    h("label.row", h("input", { type: "radio", name: "model", value: `${model} ${adapter}`, checked, onchange }), h("span", shortName(model), h("small", facts.filter(Boolean).join(" · ")))),
    sends_to && h("span.tag.fault", `sends to ${sends_to}`),
    report && reportLink(adapter),
    !checked && (adapter ? isSaved : settings.saved_models.includes(model)) && h("button.quiet", { onclick: forget }, "Remove"),
  );
}

function reportLink(adapter) {
  const path = api.query("models/report", { adapter });
  if (localStorage.token) return h("button.quiet", { onclick: () => api.download(path, "report.html") }, "Report");
  return h("a", { href: `/v1/${path}`, target: "_blank" }, "Report");
}

function setTheme(theme) {
  $("theme").value = localStorage.theme = document.documentElement.style.colorScheme = theme;
}

$("add-model").onsubmit = async (event) => {
  event.preventDefault();
  const model = $("model-name").value.trim();
  if (!model || $("use-model").ariaDisabled) return;
  Object.assign($("use-model"), { ariaDisabled: "true", textContent: "Checking…" });
  try {
    await api.post("models/check", { model });
    await switchTo(model, null, [model]);
    $("model-name").value = "";
  } finally {
    Object.assign($("use-model"), { ariaDisabled: null, textContent: "Use" });
  }
};
$("own-threshold").onchange = ({ target }) => change({ threshold: target.checked ? null : $("threshold").valueAsNumber });
$("threshold").oninput = ({ target }) => ($("threshold-value").value = target.valueAsNumber.toFixed(2));
$("threshold").onchange = ({ target }) => change({ threshold: target.valueAsNumber });
for (const box of handlers) box.onchange = () => change({ handlers: handlers.filter((each) => each.checked).map((each) => each.value) });
for (const field of fields) {
  field.oninput = () => (field.dataset.typed = "yes"); // A late answer must not overwrite it.
  field.onblur = () => delete field.dataset.typed;
  field.onchange = () => save(field);
}
$("clear-kv").onclick = () => api.post("kv/clear").then(show);
$("theme").onchange = ({ target }) => setTheme(target.value);
setTheme(localStorage.theme ?? "");
