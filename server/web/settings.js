// The model switcher and the settings.
import * as api from "./api.js";
import { $, fill, h, shortName } from "./dom.js";

const fields = document.querySelectorAll("#settings input[name]");
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
let saved = [];

export async function show() {
  const [settings, { choices }, { selected, kv_tokens }] = await Promise.all(["settings", "models", "status"].map((path) => api.get(path)));
  const current = choices.find((each) => each.model === selected?.model && each.adapter === selected?.adapter);
  const onChoice = $("choices").contains(document.activeElement);
  saved = settings.saved_models;
  choices.sort((a, b) => a.remote - b.remote || a.model.localeCompare(b.model) || (b.adapter ?? "").localeCompare(a.adapter ?? ""));
  fill($("choices"), choices.map((choice) => choiceRow(choice, choice === current)));
  if (onChoice) $("choices").querySelector(":checked")?.focus();

  $("own-threshold").checked = $("threshold").disabled = settings.threshold === null;
  const threshold = settings.threshold ?? current?.threshold;
  $("threshold").value = threshold ?? 0.5;
  $("threshold-value").value = threshold?.toFixed(2) ?? "none";
  for (const field of fields) field[field.type === "checkbox" ? "checked" : "value"] = settings[field.name];
  $("kv-size").textContent = `${kv_tokens.toLocaleString()} tokens are warm.`;
}

export async function change(changes) {
  try {
    await api.put("settings", changes);
  } finally {
    dispatchEvent(new Event("settingschange")); // After a refusal too, to put the controls back.
  }
}

function choiceRow({ model, adapter, remote, sends_to, leak_rate, validation, report }, checked) {
  const onchange = () => change({ model, adapter: adapter ?? "none" });
  const facts = [
    adapter ? `adapter ${shortName(adapter)}` : remote ? "through its API" : "untuned",
    leak_rate == null ? "leak rate not measured" : `leaks ${percent(leak_rate)} of near misses`,
    validation.f1 != null && `validation F1 ${percent(validation.f1)}`,
  ];
  const forget = () => change({ saved_models: saved.filter((name) => name !== model) });
  return h(
    "div.setting",
    h("label.row", h("input", { type: "radio", name: "model", checked, onchange }), h("span", shortName(model), h("small", facts.filter(Boolean).join(" · ")))),
    sends_to && h("span.tag.fault", `sends to ${sends_to}`),
    report && reportLink(adapter),
    !checked && !adapter && saved.includes(model) && h("button.quiet", { onclick: forget }, "Remove"),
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
  await change({ model, saved_models: [...new Set([model, ...saved])].slice(0, 20) });
  $("model-name").value = "";
};
$("own-threshold").onchange = ({ target }) => change({ threshold: target.checked ? null : $("threshold").valueAsNumber });
$("threshold").oninput = ({ target }) => ($("threshold-value").value = target.valueAsNumber.toFixed(2));
$("threshold").onchange = ({ target }) => change({ threshold: target.valueAsNumber });
for (const field of fields) {
  field.onchange = () => field.reportValidity() && change({ [field.name]: field.type === "checkbox" ? field.checked : field.valueAsNumber });
}
$("clear-kv").onclick = () => api.post("kv/clear").then(show);
$("theme").onchange = ({ target }) => setTheme(target.value);
setTheme(localStorage.theme ?? "");
