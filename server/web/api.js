// The daemon's API.
import { clickEnded, dialog, h } from "./dom.js";

/** The daemon refused or did not answer, which is no fault of this page's. */
export class ApiError extends Error {}

async function request(method, path, body, signal) {
  const headers = {};
  if (localStorage.token) headers.authorization = `Bearer ${localStorage.token}`;
  if (body && !(body instanceof Blob)) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`/v1/${path}`, { method, headers, body, signal }).catch((error) => {
    throw signal?.aborted ? error : new ApiError("pagefault does not answer. Is `pagefault serve` still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) askForToken();
  const failure = await response.json().catch(() => null);
  const { message = `pagefault answered ${response.status} ${response.statusText}.`, param, code } = failure?.error ?? {};
  throw Object.assign(new ApiError(response.status === 422 ? inPlainWords(message, param) : message), { status: response.status, code });
}

const FIELDS = { text: "The text", content: "The text", subject: "The topic", model: "The model's name", name: "The file's name", q: "The search" };

/** "body.text: String should have…" becomes "The text should have…". */
const inPlainWords = (message, param) => message.replace(/^.*?: \w+/, FIELDS[param] ?? "That value");

export const query = (path, values = {}) => `${path}?${new URLSearchParams(values)}`;

/** What is read gets drawn, so it waits for a click to end. */
export async function get(path, values) {
  const answer = await (await request("GET", query(path, values))).json();
  await clickEnded;
  return answer;
}

export const post = async (path, body) => (await request("POST", path, body)).json();
export const put = async (path, body) => (await request("PUT", path, body)).json();

/** A file's address in this page. A plain link could not carry the token. */
export const fileUrl = async (path) => URL.createObjectURL(await (await request("GET", path)).blob());

export async function download(path, name) {
  const href = await fileUrl(path);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A turn's events. Aborting `signal` drops the connection. */
export async function* events(method, path, body, signal) {
  const reader = (await request(method, path, body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

function askForToken() {
  if (document.getElementById("token")) return;
  const input = h("input", { id: "token", type: "password", ariaLabel: "Token", required: true, pattern: "[!-~]+" });
  function submit() {
    localStorage.token = input.value;
    location.reload();
  }
  dialog("pagefault needs its token", [h("p.muted", "It is the value of PAGEFAULT_TOKEN."), input], { action: "Sign in", submit });
}
