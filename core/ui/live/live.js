// Keeps each live part of the page in step with the sliders. Python sends, as components:
//   chart, words   a part, as drawn for the sliders' positions `at`
//   canvas         a chart that follows no slider, but its `revision`s in the same run
//   packs          what changes in each part along one slider
//   answer         the parts at the positions that were last requested
//   play           a button that runs a slider through its positions

import * as sliders from "./sliders.js";
import { Chart, Words, parse } from "./views.js";

const PLAY_SECONDS = 6, LONGEST_FRAME = 0.7;
const MOST_ANSWERS = 100, MOST_PACKS = 24;
const REST = 600; // milliseconds without a change, after which missing packs are asked for

const parts = new Set();
const revisions = new Map(); // the newest, by the name of its canvas
const packs = new Map(); // by digest, the newest last; null for one that cannot be sent
const ahead = { send: null, timer: null, ticket: 0 };
const server = { answers: new Map(), ticket: 0, run: null, pending: null, latest: null, send: null };
let playing = null;
const held = sliders.watch(() => update());

function replaced(node, [key, ...rest], value) {
  if (key === undefined) return value;
  const copy = Array.isArray(node) ? [...node] : { ...node };
  copy[key] = replaced(copy[key], rest, value);
  return copy;
}

// The part at the positions `now`, if the browser can draw that alone.
function known(part, now) {
  const { at, ahead, name, run } = part.data;
  if (run && revisions.get(name)?.run === run) return revisions.get(name).content;
  const moved = Object.keys(at).filter((slider) => (now[slider] ?? at[slider]) !== at[slider]);
  if (!moved.length) return part.content;
  const changes = moved.length === 1 && packs.get(ahead[moved[0]]);
  if (!changes) return undefined;
  return changes.reduce((node, [path, values]) => replaced(node, path, values[now[moved[0]]]), part.content);
}

function update() {
  const names = [...new Set([...parts].flatMap((part) => Object.keys(part.data.at)))].sort();
  const now = Object.fromEntries(names.map((name) => [name, sliders.position(name)]));
  const key = JSON.stringify(now), exact = server.answers.get(key), moving = held() || playing;
  const own = new Map([...parts].map((part) => [part, known(part, now)]));
  // One request at a time, always for the newest positions. A key press runs the page instead.
  if (moving && !exact && !server.pending && server.send && [...own.values()].includes(undefined)) {
    server.pending = key;
    server.send("request", { at: now, ticket: ++server.ticket });
  }
  for (const [part, content] of own) {
    // An answer for where the hand just was is still nearer than what is on show.
    const answered = (exact ?? server.latest)?.[part.data.name];
    const stale = part.arrived && !moving ? part.content : undefined;
    const shown = content ?? (answered === undefined ? stale : part.view.parse(answered));
    if (shown !== undefined) part.view.show(shown, part.data);
    part.arrived = false;
  }
  server.latest = null;
  restAgain();
}

function restAgain() {
  clearTimeout(ahead.timer);
  ahead.timer = setTimeout(askForPacks, REST);
}

// A request carries every control's value, so it must not cross a run that the visitor just began.
for (const type of ["popstate", "keydown", "pointerup"]) addEventListener(type, restAgain, true);

const digestsInUse = () => [...parts].flatMap((part) => Object.values(part.data.ahead));

function askForPacks() {
  const missing = digestsInUse().filter((digest) => !packs.has(digest));
  const idle = !held() && !playing && document.querySelector("[data-test-script-state=notRunning]");
  if (missing.length && idle) ahead.send?.("request", { missing, ticket: ++ahead.ticket });
  else if (missing.length) restAgain();
}

function forgetAnswers() {
  server.answers.clear();
  server.pending = server.latest = null;
}

function partOf(view) {
  const part = { view };
  return {
    receive({ data }) {
      if (data.content !== part.data?.content) {
        Object.assign(part, { content: view.parse(data.content), arrived: true });
        forgetAnswers();
      }
      part.data = data;
      parts.add(part);
    },
    remove() {
      parts.delete(part);
      view.remove();
    },
  };
}

function revision() {
  let kept;
  return {
    receive({ data: { of, run, content } }) {
      if (!kept || kept.run !== run) revisions.set(of, (kept = { run, content: parse(content) }));
    },
    remove() {},
  };
}

function packsPart() {
  let send;
  return {
    receive({ data, setStateValue }) {
      ahead.send = send = setStateValue;
      for (const [digest, changes] of Object.entries(data.packs)) {
        if (!packs.has(digest)) packs.set(digest, changes ? parse(changes) : null);
      }
      const used = digestsInUse();
      for (const digest of packs.keys()) {
        if (packs.size > MOST_PACKS && !used.includes(digest)) packs.delete(digest);
      }
    },
    remove() {
      if (ahead.send === send) ahead.send = null;
    },
  };
}

function answer() {
  let send;
  return {
    receive({ data, setStateValue }) {
      server.send = send = setStateValue;
      if (data.run !== server.run) forgetAnswers();
      server.run = data.run;
      if (!server.pending || data.ticket !== server.ticket) return; // overtaken by a run of the page
      if (server.answers.size > MOST_ANSWERS) server.answers.clear();
      server.answers.set(server.pending, (server.latest = data.contents));
      server.pending = null;
    },
    remove() {
      if (server.send === send) server.send = null;
    },
  };
}

function play(parent) {
  const button = parent.appendChild(Object.assign(document.createElement("button"), { className: "live-play" }));
  const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
  let settings;
  const label = () => {
    button.ariaPressed = String(playing?.button === button);
    button.textContent = playing?.button === button ? "Stop" : settings.label;
  };

  async function run() {
    const { name, positions } = settings, mine = (playing = { button });
    button.style.minWidth = `${button.offsetWidth}px`; // so that its other label moves nothing
    label();
    for (const position of positions) {
      sliders.setPosition(name, position);
      await pause(Math.min(PLAY_SECONDS / positions.length, LONGEST_FRAME));
      while (server.pending && playing === mine) await pause(0.02);
      if (playing !== mine || held()) break;
    }
    if (playing === mine) playing = null;
    label();
    if (button.isConnected && !held()) sliders.release(name);
  }

  button.onclick = () => (playing?.button === button ? (playing = null) : run());
  return {
    receive({ data }) {
      settings = data;
      label();
    },
    remove() {
      if (playing?.button === button) playing = null;
    },
  };
}

const KINDS = {
  chart: (parent, plotlyFile) => partOf(new Chart(parent, plotlyFile)),
  canvas: (parent, plotlyFile) => partOf(new Chart(parent, plotlyFile)),
  revision,
  words: (parent) => partOf(new Words(parent)),
  packs: packsPart, answer, play,
};
const mounted = new WeakMap();

// Streamlit calls this again with the data of every run.
export function mount(component, plotlyFile) {
  const { parentElement: parent, data } = component;
  if (!mounted.has(parent)) mounted.set(parent, KINDS[data.kind](parent, plotlyFile));
  mounted.get(parent).receive(component);
  update();
  return () => parent.isConnected || mounted.get(parent).remove();
}
