// The Markdown that chat models write, as elements. HTML stays text, and images are never loaded.
// A reply often quotes a password or a path. So a mark counts only where it stands apart, and a backslash is itself.
import { h } from "./dom.js";

const FENCE = /^\s*(`{3,}|~{3,})\s*(?:[a-z][\w+#-]*\s*)?$/i;
const ITEM = /^(\s*)([-*+]|\d{1,9}[.)])\s+(?=\S)/;
const SIGNED = /^\s*[-*+]\s+\p{Sc}?\d/u; // An item, or "- 5 degrees".
const HEADING = /^(?!# \d)(#{1,6})\s+(\S.*)/;
const RULE = /^\s*([-*_])\1{2,}\s*$/;
const QUOTE = /^\s*>(?:$| (?!\p{Sc}?\d))/u;
const DIVIDER = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
const MAX_DEPTH = 12;

const GAP = /[\s—–\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Hang}，：！？（）]/u.source; // Those scripts put no space beside a mark.
const OPENS = String.raw`(?<=(?:^|${GAP})[(\["'“‘«]{0,2})`;
const CLOSES = String.raw`(?=[.,;:!?)\]"'”’»]{0,3}(?:$|${GAP})|['’]s\b|-\p{L})`;
const apart = (mark) => OPENS + mark.source + CLOSES;
// A mark or a link that never closes is given up at a fixed length, so that time stays linear.
const INLINE = new RegExp(
  [
    /(?<![A-Za-z\p{N}`\\])(?<ticks>`{1,3})(?<code>[^`].{0,1000}?)\k<ticks>(?![\p{N}`]|(?!s\b)[A-Za-z])/u.source,
    apart(/\*\*(?<strong>(?:[^\s*]|\*\p{L})(?:.{0,1000}?\S)??)\*\*/u),
    apart(/~~(?<del>\p{L}[^~]{0,1000}?[^\s~])~~/u),
    apart(/\*(?<em>\p{L}(?:[^*\n]{0,1000}?[^\s*])??)(?<!\*[^\s*]{0,50}\d[^\s*]{0,50})\*/u), // Not one word with a digit.
    /!?\[(?<label>[^[\]]+)\]\((?<href>https?:\/\/(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})\)/.source,
    /(?<bare>https?:\/\/(?:[^\s<>()]|\([^\s<>()]{0,200}\)){1,2000}(?<![.,;:!?"'*]))/.source,
  ].join("|"),
  "gu",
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
  const isList = depth > 0 || lines.filter((each) => ITEM.test(each)).length > 1;
  const item = (line) => (isList || !SIGNED.test(line)) && line.match(ITEM);
  const atTable = () => lines[at].includes("|") && DIVIDER.test(lines[at + 1] ?? "");

  while (at < lines.length) {
    const line = lines[at];
    let match;
    if (!line.trim()) {
      at++;
    } else if ((match = line.match(FENCE))) {
      at++; // One that is still open, in a reply that streams, runs to the end.
      found.push(h("pre", h("code", takeWhile((each) => each.trim() !== match[1]).join("\n"))));
      at++;
    } else if ((match = line.match(HEADING))) {
      found.push(h(`h${Math.min(match[1].length + 2, 6)}`, inline(match[2])));
      at++;
    } else if (RULE.test(line) && at > 0) {
      found.push(h("hr"));
      at++;
    } else if (QUOTE.test(line)) {
      const quoted = takeWhile((each) => QUOTE.test(each)).map((each) => each.replace(QUOTE, ""));
      found.push(h("blockquote", blocks(quoted, depth + 1)));
    } else if ((match = item(line))) {
      at++;
      const inner = takeWhile((each) => !each.trim() || each.search(/\S/) > match[1].length);
      const body = inner.map((each) => each.slice(Math.min(each.search(/\S|$/), match[0].length)));
      const tag = /\d/.test(match[2]) ? "ol" : "ul";
      if (found.at(-1)?.localName !== tag) found.push(h(tag));
      const style = "-*".includes(match[2]) ? "" : `list-style-type: "${match[2]} "`; // Never renumbered.
      found.at(-1).append(h("li", { style }, blocks([line.slice(match[0].length), ...body], depth + 1)));
    } else if (atTable()) {
      at += 2;
      const rows = takeWhile((each) => each.includes("|")).map((each) => row(each, "td"));
      found.push(h("table", row(line, "th"), rows));
    } else {
      at++;
      const more = takeWhile((each) => each.trim() && !atTable() && !item(each) && ![FENCE, HEADING, RULE, QUOTE].some((start) => start.test(each)));
      found.push(h("p", inline([line, ...more].join("\n"))));
    }
  }
  return found;
}

function row(line, tag) {
  const escaped = line.trim().replace(/`[^`]*`/g, (code) => code.replace(/(?<!\\)\|/g, "\\|"));
  const cells = escaped.replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
  return h("tr", cells.map((cell) => h(tag, inline(cell.trim().replaceAll("\\|", "|")))));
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

function span({ code, strong, del, em, label, href, bare }) {
  if (code) return h("code", code);
  if (href || bare) return h("a", { href: href ?? bare, title: href ?? bare, target: "_blank", rel: "noreferrer" }, label ?? bare);
  return h(strong ? "strong" : del ? "del" : "em", inline(strong ?? del ?? em));
}
