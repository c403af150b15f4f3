"use strict";

// The run, unpacked from what page.py wrote, and the pieces that every panel is built from.
// The user's text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const trace = JSON.parse(byId("data").textContent);
const { texts } = trace;
const pairsOf = (number) => trace.pairs[number].map(([name, value]) => [texts[name], texts[value]]);

const calls = [];
for (const [sentence, label, lines, parent, start, end, result, error] of trace.calls) {
  calls.push({
    sentence, lines, start, end,
    label: texts[label], result: texts[result], error: texts[error],
    parent: calls[parent],
  });
}

const waiting = [];
for (const [call, line, below, depth, lead, todo, variables, kind, name, saved, frames] of trace.waiting) {
  waiting.push({
    line, depth, variables, saved, frames,
    call: calls[call], below: waiting[below],
    lead: texts[lead], todo: texts[todo], kind: texts[kind], name: texts[name],
  });
}

const steps = trace.steps.map(([event, line, call, below, variables, sentence, output]) => ({
  line, variables, sentence,
  event: texts[event], call: calls[call], below: waiting[below], output: texts[output],
  depth: call < 0 ? 0 : (waiting[below]?.depth ?? 0) + 1,
}));

const hasLoop = waiting.some((each) => each.kind !== "plain");
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const clipped = (text, width) => (text.length > width ? text.slice(0, width - 1) + "…" : text);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("plot").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// A long value shows its start, and the rest on a click. `opened` may remember that across steps.
function valueView(text, width, opened = new Set(), key = text) {
  if (text.length <= width) return text;
  const [shown, button] = [element("span", ""), element("button", "more")];
  const draw = () => {
    shown.textContent = opened.has(key) ? text : clipped(text, width - 8);
    button.textContent = opened.has(key) ? "less" : "more";
  };
  button.onclick = (event) => {
    event.stopPropagation();
    if (!opened.delete(key)) opened.add(key);
    draw();
  };
  draw();
  return element("span", "", shown, button);
}

const sentenceView = (parts, width) =>
  parts.map((part) => (part < 0 ? valueView(texts[~part], width) : texts[part]));

const sentenceText = (parts, width) =>
  parts.map((part) => (part < 0 ? clipped(texts[~part], width) : texts[part])).join("");

// Scrolls one panel, and never the page, until the items from `first` to `last` are in it.
function reveal(panel, first, last = first) {
  const [top, bottom] = [first.offsetTop, last.offsetTop + last.offsetHeight];
  if (top < panel.scrollTop || bottom > panel.scrollTop + panel.clientHeight) {
    panel.scrollTop = (top + bottom - panel.clientHeight) / 2;
  }
}
