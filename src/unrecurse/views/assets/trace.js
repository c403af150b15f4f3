"use strict";

// The user's text reaches the page only as text nodes.
const byId = (id) => document.getElementById(id);
const trace = JSON.parse(byId("data").textContent);
const { calls, frames, steps } = trace;
const number = (count) => count.toLocaleString("en");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("plot").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Scrolls one panel, and never the page, until the item is in it.
function reveal(panel, item) {
  const outer = panel.getBoundingClientRect();
  const inner = item.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.top + panel.clientHeight) {
    panel.scrollTop += inner.top - outer.top - (panel.clientHeight - inner.height) / 2;
  }
  const isOutside = inner.left < outer.left || inner.right > outer.right;
  if (isOutside && inner.width < panel.clientWidth) {
    panel.scrollLeft += inner.left - outer.left - (panel.clientWidth - inner.width) / 2;
  }
}

function markNow(panel, item) {
  panel.querySelector(".now")?.classList.remove("now");
  item?.classList.add("now");
}

// Each view draws what never changes, and gives a function that shows one step.

function sourceView() {
  const keywords =
    "and|as|async|await|break|case|continue|def|del|elif|else|except|finally|for|from|if|in|is|" +
    "lambda|match|not|or|raise|return|try|while|with|yield|None|True|False";
  const token = new RegExp(`("[^"]*"|'[^']*')|(#.*)|\\b(${keywords})\\b`);
  const kinds = ["", "string", "comment", "keyword"];
  const panel = byId("source");
  const rows = new Map();
  for (const [line, text] of trace.source) {
    const row = element("div", rows.size && !rows.has(line - 1) ? "line apart" : "line");
    text.split(token).forEach((part, i) => part && row.append(element("span", kinds[i % 4], part)));
    row.dataset.line = line;
    rows.set(line, panel.appendChild(row));
  }
  return (step) => {
    const row = rows.get(step.line);
    markNow(panel, row);
    if (row) reveal(panel, row);
  };
}

function stackView(id, items, topOf) {
  const mostShown = 100;
  const list = byId(id);
  return (step) => {
    const top = items[topOf(step)];
    const rows = [];
    let item = top;
    for (; item && rows.length < mostShown; item = items[item.below]) {
      const values = item.values.map(([name, value]) => `${name}=${value}`).join(", ");
      const row = element("li", "", element("b", "", item.name), " ", values);
      if (item.waitsFor) row.title = `waits for ${item.waitsFor}`;
      rows.push(row);
    }
    if (item) rows.push(element("li", "note", `${number(item.depth)} more`));
    if (!top) rows.push(element("li", "note", "empty"));
    list.replaceChildren(...rows);
    list.scrollTop = 0;
    byId(`${id}-depth`).textContent = `depth ${number(top?.depth ?? 0)}`;
  };
}

function plotView() {
  const plot = byId("plot");
  const series = {
    native: steps.map((step) => calls[step.call].depth),
    machine: steps.map((step) => frames[step.frame]?.depth ?? 0),
  };
  const greatest = (depths) => depths.reduce((a, b) => Math.max(a, b));
  const height = greatest(series.native);
  plot.setAttribute("viewBox", `0 0 ${steps.length} ${height}`);
  for (const [name, depths] of Object.entries(series)) {
    const stairs = depths.map((depth) => `V${height - depth}h1`).join("");
    plot.append(shape("path", { class: name, d: `M0 ${height}${stairs}V${height}` }));
    byId(`${name}-most`).textContent = `${name}, up to ${number(greatest(depths))}`;
  }
  const cursor = plot.appendChild(shape("line", { y1: 0, y2: height }));

  const follow = (event) => {
    const box = plot.getBoundingClientRect();
    seek(Math.floor(((event.clientX - box.left) / box.width) * steps.length));
  };
  plot.onpointerdown = (event) => {
    plot.setPointerCapture(event.pointerId);
    follow(event);
  };
  plot.onpointermove = (event) => plot.hasPointerCapture(event.pointerId) && follow(event);
  return (_, index) => {
    for (const name of ["x1", "x2"]) cursor.setAttribute(name, index + 0.5);
  };
}

function treeView() {
  const [letter, boxHeight, rowHeight, gap, mostLetters] = [7.3, 36, 54, 10, 30];
  const clipped = (text) => (text.length > mostLetters ? text.slice(0, mostLetters - 1) + "…" : text);
  const nodes = calls.map((call) => {
    const labels = [clipped(call.text), clipped(call.result ?? (call.end === null ? "" : "raised"))];
    const width = Math.max(...labels.map((label) => label.length)) * letter + 16;
    return { call, labels, width, childrenSpan: 0 };
  });
  const root = { childrenSpan: 0, free: 0 };
  const parentOf = (node) => nodes[node.call.below] ?? root;
  // A call comes after its parent, so one sweep up gives the widths and one down the places.
  for (const node of [...nodes].reverse()) {
    node.span = Math.max(node.width + gap, node.childrenSpan);
    parentOf(node).childrenSpan += node.span;
  }
  const tree = byId("tree");
  let bottom = 0;
  for (const node of nodes) {
    const { call, labels, width, span } = node;
    const parent = parentOf(node);
    const [x, y] = [parent.free + span / 2, (call.depth - 1) * rowHeight + 4];
    Object.assign(node, { x, free: x - node.childrenSpan / 2 });
    parent.free += span;
    bottom = Math.max(bottom, y + boxHeight + 10);
    node.box = shape("rect", { x: x - width / 2, y, width, height: boxHeight, rx: 6 });
    node.group = shape(
      "g",
      { class: `${call.isTail ? "tail" : ""} ${call.result === null ? "raised" : ""}` },
      shape("title", {}, call.text),
      node.box,
      shape("text", { x, y: y + 15 }, labels[0]),
      shape("text", { x, y: y + 30, class: "result" }, labels[1]),
    );
    if (parent !== root) {
      const drop = rowHeight - boxHeight;
      node.group.append(shape("path", { d: `M${parent.x} ${y - drop}v${drop / 2}H${x}V${y}` }));
    }
    node.group.onclick = () => seek(call.start);
    tree.append(node.group);
  }
  tree.setAttribute("width", root.childrenSpan);
  tree.setAttribute("height", bottom);
  return (step, index) => {
    for (const node of nodes) {
      const { start, end } = node.call;
      const state = index < start ? "future" : end !== null && index >= end ? "ended" : "open";
      if (state !== node.state) node.group.dataset.state = node.state = state;
    }
    markNow(tree, nodes[step.call].group);
    reveal(byId("tree-view"), nodes[step.call].box);
  };
}

function statusView() {
  byId("outcome").textContent = trace.outcome;
  byId("outcome").classList.toggle("cut", trace.isCut);
  byId("path").textContent = trace.path;
  byId("scrub").max = steps.length;
  return (step, index) => {
    byId("count").textContent = `Step ${number(index + 1)} of ${number(steps.length)}`;
    byId("event").textContent = byId("event").title = step.text;
    byId("scrub").value = index + 1;
  };
}

const views = [
  statusView(),
  sourceView(),
  stackView("native", calls, (step) => step.call),
  stackView("machine", frames, (step) => step.frame),
  plotView(),
  treeView(),
];
const last = steps.length - 1;
let current = 0;
let timer = null;

function show(index) {
  current = Math.max(0, Math.min(last, index));
  for (const view of views) view(steps[current], current);
}

function setPlaying(isPlaying) {
  clearInterval(timer);
  timer = isPlaying ? setInterval(advance, 1000 / byId("speed").value) : null;
  byId("play").textContent = isPlaying ? "Pause" : "Play";
}

function advance() {
  show(current + 1);
  if (current === last) setPlaying(false);
}

function seek(index) {
  setPlaying(false);
  show(index);
}

function togglePlay() {
  if (timer === null && current === last) show(0);
  setPlaying(timer === null);
}

byId("first").onclick = () => seek(0);
byId("back").onclick = () => seek(current - 1);
byId("play").onclick = togglePlay;
byId("next").onclick = () => seek(current + 1);
byId("last").onclick = () => seek(last);
byId("scrub").oninput = (event) => seek(event.target.value - 1);
byId("speed").onchange = () => setPlaying(timer !== null);

document.onkeydown = (event) => {
  const stride = event.shiftKey ? 10 : 1;
  const action = {
    ArrowLeft: () => seek(current - stride),
    ArrowRight: () => seek(current + stride),
    Home: () => seek(0),
    End: () => seek(last),
    " ": togglePlay,
  }[event.key];
  // A control that has the focus keeps its own keys.
  const isTaken = event.target.matches(event.key === " " ? "button, select" : "select");
  if (action && !isTaken && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    action();
  }
};

window.onresize = () => show(current);

// `page.html#7` opens at step 7.
window.onhashchange = () => seek((parseInt(location.hash.slice(1), 10) || 1) - 1);
window.onhashchange();
