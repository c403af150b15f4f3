// Each panel draws what never changes, and gives a function that shows one moment:
// a step, its index, and the call in focus, which is the running one or a row of the stack.

function statusPanel() {
  document.body.dataset.ending = trace.ending;
  document.body.classList.toggle("no-loop", !hasLoop);
  byId("headline").append(...sentenceView(trace.headline, 90));
  byId("advice").append(...trace.advice.map((line) => element("p", "", line)));
  byId("path").textContent = trace.path;
  return ({ step, index }) => {
    byId("count").textContent = `Step ${number(index + 1)} of ${number(steps.length)}`;
    byId("event").replaceChildren(...sentenceView(step.sentence, 100));
    document.body.dataset.event = step.event;
  };
}

function timelinePanel(player) {
  const plot = byId("plot");
  const series = { calls: steps.map((step) => step.depth) };
  if (hasLoop) series.loop = steps.map((step) => step.below?.frames ?? 0);
  const height = greatest(series.calls);
  plot.setAttribute("viewBox", `0 0 ${steps.length} ${height}`);
  for (const [name, depths] of Object.entries(series)) {
    const stairs = depths.map((depth, i) => (depth === depths[i - 1] ? "" : `H${i}V${height - depth}`));
    plot.append(shape("path", { class: name, d: `M0 ${height}${stairs.join("")}H${steps.length}V${height}` }));
  }
  byId("calls-most").textContent = `call stack, up to ${number(height)} deep`;
  if (hasLoop) byId("loop-most").textContent = `as a loop, up to ${number(greatest(series.loop))}`;
  const cursor = plot.appendChild(shape("line", { y1: 0, y2: height }));
  byId("scrub").max = steps.length;
  byId("scrub").oninput = (event) => player.seek(event.target.value - 1);
  return ({ index }) => {
    for (const name of ["x1", "x2"]) cursor.setAttribute(name, index + 0.5);
    byId("scrub").value = index + 1;
  };
}

function sourcePanel() {
  const keywords =
    "and|as|assert|async|await|break|case|class|continue|def|del|elif|else|except|finally|for|" +
    "from|global|if|import|in|is|lambda|match|nonlocal|not|or|pass|raise|return|try|while|with|" +
    "yield|None|True|False";
  const token = new RegExp(`("[^"]*"|'[^']*')|(#.*)|\\b(${keywords})\\b`);
  const kinds = ["", "string", "comment", "keyword"];
  const panel = byId("source");
  const rows = new Map();
  for (const [line, text] of trace.source) {
    const row = element("div", rows.size && !rows.has(line - 1) ? "line apart" : "line");
    const code = row.appendChild(element("span", ""));
    text.split(token).forEach((part, i) => part && code.append(element("span", kinds[i % 4], part)));
    // A line that wraps goes on under its own start.
    row.style.setProperty("--indent", text.match(/^\s*/)[0].replaceAll("\t", "    ").length);
    row.dataset.line = line;
    rows.set(line, panel.appendChild(row));
  }
  return ({ step, focus }) => {
    const marks = { now: focus.line, from: focus === step && step.event === "call" && step.below?.line };
    for (const [name, line] of Object.entries(marks)) {
      panel.querySelector(`.${name}`)?.classList.remove(name);
      rows.get(line)?.classList.add(name);
    }
    const [first, last] = (focus.call?.lines ?? []).map((line) => rows.get(line));
    const fits = first && last.offsetTop + last.offsetHeight - first.offsetTop <= panel.clientHeight;
    if (fits) reveal(panel, first, last);
    else if (rows.has(focus.line)) reveal(panel, rows.get(focus.line));
  };
}

function variablesPanel() {
  const opened = new Set();
  // For each step, the variables of the same call at its step before.
  const latest = new Map();
  const earlier = steps.map((step) => {
    const before = latest.get(step.call);
    latest.set(step.call, step.variables);
    return before ?? step.variables;
  });
  const most = greatest(steps.map((step) => trace.pairs[step.variables].length));
  byId("variables").style.setProperty("--rows", most);
  return ({ step, index, focus }) => {
    const before = new Map(pairsOf(focus === step ? earlier[index] : focus.variables));
    const rows = pairsOf(focus.variables).map(([name, value]) =>
      element(
        "div",
        before.get(name) === value ? "" : "changed",
        element("dt", "", name),
        element("dd", "", valueView(value, 100, opened, name)),
      ),
    );
    byId("variables").replaceChildren(...(rows.length ? rows : [element("div", "note", "none")]));
    const when = focus === step ? "" : ", when it made its call";
    byId("owner").textContent = focus.call ? `of ${focus.call.label}${when}` : "";
  };
}

function outputPanel() {
  const mostShown = 500;
  const panel = byId("output");
  const printing = [...steps.keys()].filter((index) => steps[index].event === "print");
  byId("output-panel").hidden = printing.length === 0;
  return ({ index }) => {
    const done = printing.filter((each) => each <= index);
    const rows = done.slice(-mostShown).map((i) => element("span", i === index ? "changed" : "", steps[i].output));
    if (done.length > mostShown) rows.unshift(element("div", "note", `${number(done.length - mostShown)} earlier`));
    panel.replaceChildren(...rows);
    panel.scrollTop = panel.scrollHeight;
  };
}

const WITHOUT_A_FRAME = {
  tail: "no frame: a tail call is a jump",
  plain: "stays an ordinary call",
};

function loopCell(row) {
  if (row.kind in WITHOUT_A_FRAME) return element("div", "loop note", WITHOUT_A_FRAME[row.kind]);
  const values = pairsOf(row.saved).map(([words, value]) =>
    element("span", "saved", words, ...(value === undefined ? [] : [" = ", valueView(value, 40)])),
  );
  if (!values.length) values.push(element("span", "note", "needs no variables"));
  return element("div", "loop frame", element("b", "", row.name), ...values.flatMap((value) => [" ", value]));
}

function todoView(row) {
  if (!row.todo) return element("div", "todo", element("i", "", "has nothing left to do"));
  if (row.lead) return element("div", "todo", element("i", "", `will ${row.lead}:`), " ", row.todo);
  const parts = row.todo.split(/\b(_)\b/).map((part, i) => (i % 2 ? element("mark", "", part) : part));
  return element("div", "todo", element("i", "", "still to do:"), " ", ...parts);
}

function stackPanel(player) {
  const mostShown = 100;
  const list = byId("stack");
  let drawn;
  document.body.style.setProperty("--depth", greatest(steps.map((step) => step.depth)));

  function rowView(subject, detail, loop) {
    const name = element("b", "", subject.call.label);
    name.title = sentenceText(subject.call.sentence, 200);
    const row = element("li", "", element("div", "calls", name, detail), loop);
    row.tabIndex = 0;
    row.subject = subject;
    row.onclick = () => player.focusOn(subject);
    row.onkeydown = (event) => event.key === "Enter" && event.target === row && row.onclick();
    return row;
  }

  function draw(step) {
    const rows = [];
    const running = element("div", "todo", element("i", "", "is running"));
    if (step.call) rows.push(rowView(step, running, element("div", "loop note", "")));
    let row = step.below;
    for (; row && rows.length < mostShown; row = row.below) rows.push(rowView(row, todoView(row), loopCell(row)));
    if (row) rows.push(element("li", "note", `${number(row.depth)} more`));
    list.replaceChildren(...(rows.length ? rows : [element("li", "note", "empty")]));
    list.scrollTop = 0;
    byId("calls-depth").textContent = `depth ${number(step.depth)}`;
    byId("loop-depth").textContent = counted(step.below?.frames ?? 0, "frame");
  }

  return ({ step, focus }) => {
    if (step !== drawn) draw((drawn = step));
    for (const row of list.children) row.classList.toggle("now", row.subject === focus);
  };
}
