// Which step is shown, and the buttons, keys and address that change it.

const last = steps.length - 1;
const player = {
  index: 0,
  timer: null,
  addressTimer: null,

  show(index) {
    this.index = Math.max(0, Math.min(last, index));
    this.focusOn(steps[this.index]);
    // Browsers refuse to change the address many times a second.
    this.addressTimer ??= setTimeout(() => {
      this.addressTimer = null;
      history.replaceState(null, "", `#${this.index + 1}`);
    }, 120);
  },

  focusOn(focus) {
    for (const panel of panels) panel({ step: steps[this.index], index: this.index, focus });
  },

  seek(index) {
    this.setPlaying(false);
    this.show(index);
  },

  // Where a call starts at this step or the next, goes to the step at which it leaves the stack.
  stepOver() {
    const isEntry = (step) => step?.event === "call" || step?.event === "wake";
    const entry = isEntry(steps[this.index]) ? this.index : this.index + 1;
    if (!isEntry(steps[entry])) return this.seek(entry);
    const { call, depth } = steps[entry];
    const isExit = (step, index) =>
      index === call.end || (step.call === call && ["yield", "pause"].includes(step.event)) || step.depth < depth;
    const exit = steps.findIndex((step, index) => index > entry && isExit(step, index));
    this.seek(exit < 0 ? last : exit);
  },

  setPlaying(isPlaying) {
    clearInterval(this.timer);
    const advance = () => (this.index + 1 < last ? this.show(this.index + 1) : this.seek(last));
    this.timer = isPlaying ? setInterval(advance, 1000 / byId("speed").value) : null;
    byId("play").textContent = isPlaying ? "Pause" : "Play";
  },

  togglePlay() {
    if (this.timer === null && this.index === last) this.show(0);
    this.setPlaying(this.timer === null);
  },
};

const panels = [
  statusPanel,
  timelinePanel,
  sourcePanel,
  variablesPanel,
  outputPanel,
  stackPanel,
  treePanel,
].map((panel) => panel(player));

byId("first").onclick = () => player.seek(0);
byId("back").onclick = () => player.seek(player.index - 1);
byId("play").onclick = () => player.togglePlay();
byId("next").onclick = () => player.seek(player.index + 1);
byId("over").onclick = () => player.stepOver();
byId("last").onclick = () => player.seek(last);
byId("speed").onchange = () => player.setPlaying(player.timer !== null);

document.onkeydown = (event) => {
  const stride = event.shiftKey ? 10 : 1;
  const action = {
    ArrowLeft: () => player.seek(player.index - stride),
    ArrowRight: () => player.seek(player.index + stride),
    Home: byId("first").onclick,
    End: byId("last").onclick,
    " ": byId("play").onclick,
    o: byId("over").onclick,
    O: byId("over").onclick,
    "-": byId("smaller").onclick,
    "+": byId("larger").onclick,
  }[event.key];
  // A control that has the focus keeps its own keys.
  const isTaken = event.target.matches(event.key === " " ? "button, select" : "select");
  if (action && !isTaken && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    action();
  }
};

window.onresize = () => player.show(player.index);

// `page.html#7` opens at step 7. A run that fails opens at its error.
const openAt = (address) => player.seek((parseInt(new URL(address).hash.slice(1), 10) || trace.firstStep + 1) - 1);
window.onhashchange = (event) => openAt(event.newURL);
openAt(location.href);
