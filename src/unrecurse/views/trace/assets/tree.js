// The call tree. Only the calls in view are drawn, so its size costs no more than a pass over it.

function treePanel(player) {
  const outcomeOf = (call) => call.error ?? (call.result === "None" ? "" : (call.result ?? ""));
  // Where only the outermost calls have results, which the headline gives, one line is enough.
  const hasResults = calls.some((call) => call.error !== undefined || (call.parent && outcomeOf(call)));
  const boxHeight = hasResults ? 36 : 23;
  const [letter, rowHeight, gap, margin] = [7.3, boxHeight + 22, 10, 8];
  const widthFor = (letters) => letters * letter + 14;
  const [leastZoom, mostZoom, readableZoom] = [0.1, 2, 0.75];
  const [smallTree, mostLeaves] = [64, 10];
  const [view, extent, svg] = ["tree-view", "tree-extent", "tree"].map(byId);

  const top = { children: [], depth: 0, size: 0, width: 0 };
  const nodeOf = new Map();
  for (const call of calls) {
    const parent = nodeOf.get(call.parent) ?? top;
    const node = { call, parent, children: [], depth: parent.depth + 1, size: 1 };
    node.outcome = hasResults ? outcomeOf(call) : "";
    node.width = widthFor(Math.max(call.label.length, Math.min(24, node.outcome.length)));
    parent.children.push(node);
    nodeOf.set(call, node);
  }
  // A call comes after its parent, so one sweep backwards goes from the leaves up.
  const nodes = [...nodeOf.values()];
  for (const node of nodes.toReversed()) node.parent.size += node.size;

  // A large tree starts with as many whole levels as make a few leaves. The running call's
  // ancestors open by themselves, and what the reader has chosen comes before either.
  let openLevels = Infinity;
  if (nodes.length > smallTree) {
    const widths = [];
    for (const node of nodes) widths[node.depth] = (widths[node.depth] ?? 0) + 1;
    const wide = widths.findIndex((width) => width > mostLeaves);
    if (wide > 0) openLevels = wide - 2;
  }
  let [path, shown, moment, zoom] = [new Set(), [], null, 1];
  const isOpen = (node) => node.chosen ?? (node.depth <= openLevels || path.has(node));

  function layOut() {
    shown = [];
    top.childrenSpan = 0;
    top.isUnfolded = true;
    for (const node of nodes) {
      node.isShown = node.parent.isUnfolded;
      node.isUnfolded = node.isShown && node.children.length > 0 && isOpen(node);
      node.childrenSpan = 0;
      if (node.isShown) shown.push(node);
    }
    for (const node of shown.toReversed()) {
      node.span = Math.max(node.width + gap, node.childrenSpan);
      node.parent.childrenSpan += node.span;
    }
    top.free = margin;
    top.height = 0;
    for (const node of shown) {
      node.x = node.parent.free + node.span / 2;
      node.y = (node.depth - 1) * rowHeight + margin;
      node.free = node.x - node.childrenSpan / 2;
      node.parent.free += node.span;
      top.height = Math.max(top.height, node.y + rowHeight);
    }
    top.width = top.childrenSpan + 2 * margin;
    extent.style.width = `${Math.max(top.width * zoom, view.clientWidth)}px`;
    extent.style.height = `${Math.max(top.height * zoom, view.clientHeight)}px`;
  }

  // A tree narrower than the panel stands in its middle.
  const inset = () => Math.max(0, (view.clientWidth - top.width * zoom) / 2);

  function standIn(call) {
    let node = nodeOf.get(call);
    while (node && !node.isShown) node = node.parent;
    return node;
  }

  function stateOf({ call }) {
    if (moment.index < call.start) return "future";
    return call.end !== null && moment.index >= call.end ? "ended" : "open";
  }

  function nodeView(node, isNow) {
    const { call, x, y } = node;
    const state = stateOf(node);
    // A result may be as wide as the calls under it.
    const room = Math.min(100, Math.round((node.span - gap - widthFor(0)) / letter));
    const outcome = state === "ended" ? clipped(node.outcome, room) : "";
    const width = Math.max(node.width, widthFor(outcome.length));
    const classes = ["call", state, isNow && "now", call.error !== undefined && "raised"];
    const group = shape("g", { class: classes.filter(Boolean).join(" ") });
    if (node.parent !== top) group.append(shape("path", { d: `M${x} ${y}v-9` }));
    const result = state === "ended" && call.result !== undefined ? ` = ${call.result}` : "";
    const box = shape(
      "g",
      { class: "box" },
      shape("title", {}, sentenceText(call.sentence, 200) + result),
      shape("rect", { x: x - width / 2, y, width, height: boxHeight, rx: 6 }),
      shape("text", { x, y: y + (outcome ? 15 : boxHeight / 2 + 4) }, call.label),
    );
    if (outcome) box.append(shape("text", { x, y: y + 30, class: "result" }, outcome));
    box.onclick = () => player.seek(call.start === moment.index ? (call.end ?? call.start) : call.start);
    group.append(box);
    if (node.children.length) group.append(toggleView(node));
    return group;
  }

  function toggleView(node) {
    const text = node.isUnfolded ? "−" : `+${number(node.size - 1)}`;
    const [x, y, width] = [node.x, node.y + boxHeight - 2, text.length * 6.2 + 9];
    const toggle = shape(
      "g",
      { class: node.isUnfolded ? "toggle" : "toggle folded" },
      shape("title", {}, node.isUnfolded ? "Fold" : `Unfold ${counted(node.size - 1, "call")}`),
      shape("rect", { x: x - 18, y, width: 36, height: 22, class: "target" }),
      shape("rect", { x: x - width / 2, y, width, height: 13, rx: 6.5 }),
      shape("text", { x, y: y + 10 }, text),
    );
    toggle.onclick = () => keeping(node, () => (node.chosen = !node.isUnfolded));
    return toggle;
  }

  function draw() {
    const [left, upper] = [(view.scrollLeft - inset()) / zoom, view.scrollTop / zoom];
    const [width, height] = [view.clientWidth / zoom, view.clientHeight / zoom];
    const within = (x) => Math.max(left, Math.min(left + width, x));
    const now = standIn(moment.focus.call);
    const [lines, boxes] = [{ all: "", open: "" }, []];
    for (const node of shown) {
      if (node.y + rowHeight < upper || node.y - rowHeight > upper + height) continue;
      const { x, y, parent } = node;
      if (node.isUnfolded) {
        const bar = y + rowHeight - 9;
        lines.all += `M${x} ${y + boxHeight}V${bar}M${within(node.children[0].x)} ${bar}H${within(node.children.at(-1).x)}`;
      }
      if (parent !== top && (node === now || stateOf(node) === "open")) {
        lines.open += `M${parent.x} ${parent.y + boxHeight}V${y - 9}H${x}`;
      }
      const reach = Math.min(node.span, widthFor(100));
      if (x + reach > left && x - reach < left + width) boxes.push(nodeView(node, node === now));
    }
    svg.setAttribute("viewBox", `${left} ${upper} ${width} ${height}`);
    Object.assign(svg.style, { width: `${view.clientWidth}px`, height: `${view.clientHeight}px` });
    svg.replaceChildren(...Object.entries(lines).map(([name, d]) => shape("path", { class: name, d })), ...boxes);
  }

  // Makes a change, after which the node is still at the same place on the screen.
  function keeping(node, change) {
    const place = () => [node.x * zoom + inset(), node.y * zoom];
    const [x, y] = place();
    const [scrollLeft, scrollTop] = [view.scrollLeft, view.scrollTop];
    change();
    layOut();
    view.scrollTo(scrollLeft + place()[0] - x, scrollTop + place()[1] - y);
    draw();
  }

  function revealFocus() {
    const node = standIn(moment.focus.call);
    if (node) {
      const [x, y, half] = [node.x * zoom + inset(), node.y * zoom, (node.width * zoom) / 2];
      if (x - half < view.scrollLeft || x + half > view.scrollLeft + view.clientWidth) {
        view.scrollLeft = x - view.clientWidth / 2;
      }
      if (y < view.scrollTop || y + rowHeight * zoom > view.scrollTop + view.clientHeight) {
        view.scrollTop = y - view.clientHeight / 2;
      }
    }
    draw();
  }

  function zoomTo(wanted) {
    const middle = (view.scrollLeft + view.clientWidth / 2 - inset()) / zoom;
    const centre = { x: middle, y: (view.scrollTop && view.scrollTop + view.clientHeight / 2) / zoom };
    keeping(centre, () => (zoom = Math.max(leastZoom, Math.min(mostZoom, wanted))));
  }

  function chooseForAll(choice) {
    for (const node of nodes) node.chosen = choice;
    openLevels = 0;
    layOut();
    revealFocus();
  }

  const fitting = () => Math.min(1, view.clientWidth / top.width, view.clientHeight / top.height);
  byId("smaller").onclick = () => zoomTo(zoom / 1.3);
  byId("larger").onclick = () => zoomTo(zoom * 1.3);
  byId("fit").onclick = () => zoomTo(fitting());
  byId("fold").onclick = () => chooseForAll(undefined);
  byId("unfold").onclick = () => chooseForAll(true);
  view.onscroll = draw;
  view.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey) return; // which is also how a touchpad reports a pinch
      event.preventDefault();
      zoomTo(zoom * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150));
    },
    { passive: false },
  );

  layOut();
  zoom = Math.max(readableZoom, fitting());
  return (shownMoment) => {
    moment = shownMoment;
    path = new Set();
    for (let node = nodeOf.get(moment.step.call)?.parent; node; node = node.parent) path.add(node);
    layOut();
    revealFocus();
  };
}
