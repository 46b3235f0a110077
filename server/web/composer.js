// The message that is being written, with its image.
import { $, fill, h } from "./dom.js";

const text = $("text");
let image = null; // A data: URL.

/** Empty the box, and return what it held. */
export function take() {
  const message = { text: text.value.trim() || (image && "[image]"), image };
  if (message.text) compose("", null);
  return message.text && message;
}

export const giveBack = (message) => compose([message.text, text.value].filter(Boolean).join("\n"), message.image);

function compose(value, url) {
  text.value = value;
  image = url;
  $("attachment").hidden = !url;
  fill($("attachment"), url && [h("img", { src: url, alt: "" }), "Remove"]);
  fit();
}

export function fit() {
  text.style.height = "auto";
  if (text.scrollHeight) text.style.height = `${text.scrollHeight}px`;
}

function attach(file) {
  if (!file?.type.startsWith("image/")) return;
  const reader = new FileReader();
  reader.onload = () => compose(text.value, reader.result);
  reader.readAsDataURL(file);
  $("image-file").value = "";
}

// A browser may write its storage to disk, so a draft is there only between two pages, and never a private one.
addEventListener("pagehide", () => {
  if (document.body.dataset.privacy !== "persistent") return;
  sessionStorage.draft = text.value;
  try {
    if (image) sessionStorage.draftImage = image;
  } catch {} // Over the browser's quota.
});
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted && "draft" in sessionStorage) compose(sessionStorage.draft, sessionStorage.draftImage ?? null);
  delete sessionStorage.draft;
  delete sessionStorage.draftImage;
});

text.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("composer").requestSubmit();
};
text.oninput = fit;
text.onpaste = (event) => attach(event.clipboardData.files[0]);
$("attach").onclick = () => $("image-file").click();
$("image-file").onchange = (event) => attach(event.target.files[0]);
$("attachment").onclick = () => {
  compose(text.value, null);
  text.focus();
};
