// Importing a file: its progress, the question about its dates, and the report.
import * as api from "./api.js";
import { $, alertUser, counted, dialog, h, toast } from "./dom.js";

const STAGES = { checking: "Checking", storing: "Storing" };
const POLL_MS = 500;

const reasons = (counts) => Object.entries(counts).map(([reason, count]) => `${count.toLocaleString()} × ${reason}`).join("; ");

export async function importFile(file, onImported, options = {}) {
  const [label, bar] = $("importing").children;
  async function poll() {
    const { stage, share } = await api.get("memory/import").catch(() => ({})); // The import's own request reports a failure.
    if (!stage) return;
    label.textContent = `${STAGES[stage]} ${file.name}`;
    bar.value = share;
  }
  label.textContent = `Reading ${file.name}`;
  bar.removeAttribute("value");
  $("importing").hidden = false;
  const polling = setInterval(poll, POLL_MS);
  try {
    const query = { name: file.name, modified: Math.max(0, file.lastModified / 1000), ...options };
    const { added, known, updated, left_out, skipped, erased_before } = await api.post(api.query("memory/import", query), file);
    const news = [`Added ${counted(added)}.`, updated && `${updated.toLocaleString()} updated.`, known && `${known.toLocaleString()} already stored.`];
    toast(news.filter(Boolean).join(" "));
    if (reasons(left_out)) alertUser(`${file.name} is imported. Left out on purpose: ${reasons(left_out)}.`, { role: "status" });
    const again = erased_before && { action: "Import the erased text too", act: () => importFile(file, onImported, { ...options, with_erased: true }) };
    if (reasons(skipped)) alertUser(`Some of ${file.name} was not stored: ${reasons(skipped)}.`, { ...again });
    onImported();
  } catch (error) {
    if (error.code !== "ambiguous_date") throw error;
    askForDateOrder((date_order) => void importFile(file, onImported, { ...options, date_order }));
  } finally {
    clearInterval(polling);
    $("importing").hidden = true;
  }
}

function askForDateOrder(submit) {
  const option = (value, label) => h("label.row", h("input", { type: "radio", name: "order", value, required: true }), label);
  const body = [h("p", "This file has dates such as 03/04/2024. Which day is that?"), option("dmy", "3 April"), option("mdy", "March 4")];
  const box = dialog("Day or month first?", body, { action: "Import", submit: () => submit(box.querySelector(":checked").value) });
}
