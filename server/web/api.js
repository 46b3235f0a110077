// The daemon's API.
import { clickEnded, dialog, h } from "./dom.js";

/** The daemon refused or did not answer, which is no fault of this page's. */
export class ApiError extends Error {}

export function noAnswer() {
  throw new ApiError("pagefault does not answer. Is `pagefault serve` still running?");
}

async function request(method, path, body, signal) {
  const headers = {};
  if (localStorage.token) headers.authorization = `Bearer ${localStorage.token}`;
  if (body && !(body instanceof Blob)) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`/v1/${path}`, { method, headers, body, signal }).catch((error) => {
    if (signal?.aborted) throw error;
    noAnswer();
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
const json = async (method, path, body) => (await request(method, path, body)).json().catch(noAnswer);

const queues = new Map();

/** One request at a time for an address, so that an older answer or change never follows a newer one. */
function inTurn(method, address, body) {
  const send = () => json(method, address, body);
  const answer = queues.get(address)?.then(send, send) ?? send();
  queues.set(address, answer);
  return answer.finally(() => queues.get(address) === answer && queues.delete(address));
}

/** What is read gets drawn, so it waits for a click to end. */
export const get = (path, values) => inTurn("GET", query(path, values)).finally(() => clickEnded);
export const put = (path, body) => inTurn("PUT", query(path), body);
export const post = (path, body) => json("POST", path, body);

/** A file's address in this page. A plain link could not carry the token. */
export const fileUrl = async (path) => URL.createObjectURL(await (await request("GET", path)).blob().catch(noAnswer));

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
