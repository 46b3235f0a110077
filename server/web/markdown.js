// The Markdown that chat models write, as elements. HTML stays text, and images are never loaded.
import { h } from "./dom.js";

const FENCE = /^\s*(`{3,}|~{3,}(?!~))[^`]*$/;
const ITEM = /^(\s*)(?:[-*+]|(\d{1,9})[.)])\s+/;
const HEADING = /^(#{1,6})\s+(.*)/;
const RULE = /^\s*([-*_])(?:\s*\1){2,}\s*$/;
const QUOTE = /^\s*> ?/;
const DIVIDER = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
const MAX_DEPTH = 12;
// An emphasis or a link that never closes is given up at a fixed length, so that time stays linear.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[\\`*_[\]~|#])/,
    /(?<ticks>`{1,3})(?<code>[^`].*?)\k<ticks>/,
    /\*\*(?<strong>\S.*?\*?)\*\*/,
    /~~(?<del>\S.*?)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_](?:.{0,1000}?\S)??)\k<mark>(?![\w*])/,
    /!?\[(?<label>[^[\]]+)\]\((?<href>https?:\/\/(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})\)/,
    /(?<bare>https?:\/\/(?:[^\s<>()]|\([^\s<>()]{0,200}\)){1,2000}(?<![.,;:!?"'*]))/,
  ].map((part) => part.source).join("|"),
  "g",
);

export const markdown = (text) => blocks(text.split(/\r?\n/), 0);

function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return [h("p", lines.join("\n"))];
  const found = [];
  let at = 0;
  function takeWhile(holds) {
    const start = at;
    while (at < lines.length && holds(lines[at])) at++;
    return lines.slice(start, at);
  }
  const atTable = () => lines[at].includes("|") && DIVIDER.test(lines[at + 1] ?? "");

  while (at < lines.length) {
    const line = lines[at];
    let match;
    if (!line.trim()) {
      at++;
    } else if ((match = line.match(FENCE))) {
      at++; // One that is still open, in a reply that streams, runs to the end.
      found.push(h("pre", h("code", takeWhile((each) => !each.trim().startsWith(match[1])).join("\n"))));
      at++;
    } else if ((match = line.match(HEADING))) {
      found.push(h(`h${Math.min(match[1].length + 2, 6)}`, inline(match[2])));
      at++;
    } else if (RULE.test(line)) {
      found.push(h("hr"));
      at++;
    } else if (QUOTE.test(line)) {
      const quoted = takeWhile((each) => QUOTE.test(each)).map((each) => each.replace(QUOTE, ""));
      found.push(h("blockquote", blocks(quoted, depth + 1)));
    } else if ((match = line.match(ITEM))) {
      at++;
      const inner = takeWhile((each) => !each.trim() || each.search(/\S/) > match[1].length);
      const body = inner.map((each) => each.slice(Math.min(each.search(/\S|$/), match[0].length)));
      const tag = match[2] ? "ol" : "ul";
      if (found.at(-1)?.localName !== tag) found.push(h(tag, match[2] ? { start: Number(match[2]) } : {}));
      found.at(-1).append(h("li", blocks([line.slice(match[0].length), ...body], depth + 1)));
    } else if (atTable()) {
      at += 2;
      const rows = takeWhile((each) => each.includes("|")).map((each) => row(each, "td"));
      found.push(h("table", row(line, "th"), rows));
    } else {
      at++;
      const more = takeWhile((each) => each.trim() && !atTable() && ![FENCE, ITEM, HEADING, RULE, QUOTE].some((start) => start.test(each)));
      found.push(h("p", inline([line, ...more].join("\n"))));
    }
  }
  return found;
}

function row(line, tag) {
  const cells = line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
  return h("tr", cells.map((cell) => h(tag, inline(cell.trim()))));
}

function inline(text) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    parts.push(text.slice(end, match.index), span(match.groups));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

function span({ escaped, code, strong, del, em, label, href, bare }) {
  if (escaped) return escaped;
  if (code) return h("code", code);
  if (href || bare) return h("a", { href: href ?? bare, title: href ?? bare, target: "_blank", rel: "noreferrer" }, label ?? bare);
  return h(strong ? "strong" : del ? "del" : "em", inline(strong ?? del ?? em));
}
