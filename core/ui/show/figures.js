// Keeps each view on the page in step with the sliders. Python sends, as components:
//   chart      a view's figure and finding, for the sliders' positions `at`
//   revision   a later draft of it, in the same run
//   words      the place of its finding
//   play       a button that runs a slider through its positions

import { Chart, Words, parse } from "./chart.js";
import * as sliders from "./sliders.js";

const PLAY_SECONDS = 6, LONGEST_FRAME = 0.7;
const MOST_ANSWERS = 300, MOST_PACKS = 24;
const REST = 400; // milliseconds without a change, after which packs are asked for

const parts = new Map(); // by name
const answers = new Map(); // contents, by a view's id and positions; null where it was refused
const packs = new Map(); // what one slider changes, by id, that slider and the other positions
let asking = false, packing = false, playing = null, resting;
const held = sliders.watch(() => update());

const named = (name) => parts.get(name) ?? parts.set(name, {}).get(name);
const charts = () => [...parts.values()].filter((part) => part.chart && part.content);
const keyOf = ({ id }, positions) => JSON.stringify([id, positions]);
const packKey = (part, positions, slider) => keyOf(part, { ...positions, [slider]: "all" });
const positionsOf = ({ at }) =>
  Object.fromEntries(Object.keys(at).map((slider) => [slider, sliders.position(slider) ?? at[slider]]));

function keep(cache, most, key, value) {
  cache.set(key, value);
  if (cache.size > most) cache.delete(cache.keys().next().value);
}

function replaced(node, [key, ...rest], value) {
  if (key === undefined) return value;
  const copy = Array.isArray(node) ? [...node] : { ...node };
  copy[key] = replaced(copy[key], rest, value);
  return copy;
}

// The view at these positions; undefined if the server must be asked.
function known(part, now) {
  const moved = Object.keys(now).filter((slider) => now[slider] !== part.at[slider]);
  if (!moved.length) return part.content;
  const changes = moved.length === 1 && packs.get(packKey(part, now, moved[0]));
  if (!changes) return answers.get(keyOf(part, now));
  return changes.reduce((node, [path, values]) => replaced(node, path, values[now[moved[0]]]), part.content);
}

function draw(part, content) {
  part.chart.show(content.figure, part);
  part.words?.show(content.finding, part.markdown);
}

function update() {
  const missing = [];
  for (const part of charts()) {
    const now = positionsOf(part), content = known(part, now);
    if (content) draw(part, content);
    else if (!part.chart.figure) draw(part, part.content);
    if (content === undefined) missing.push([part, now, part.id]);
  }
  if (missing.length && !asking) ask(missing);
  clearTimeout(resting);
  resting = setTimeout(askAhead, REST);
}

async function fetched(wanted, along) {
  const address = new URL("views", import.meta.url);
  address.searchParams.set("parts", JSON.stringify(Object.fromEntries(wanted.map(([, now, id]) => [id, now]))));
  if (along) address.searchParams.set("along", along);
  try {
    const response = await fetch(address, { headers: { "X-Visit": wanted[0][0].token } });
    return response.ok ? parse(await response.text()) : {};
  } catch {
    return {}; // the page's own run reports a lost server
  }
}

// One round at a time, always for the newest positions. Each view has its own request, so that
// the workers get all their jobs at once, and the browser draws one while they compute another.
async function ask(wanted) {
  asking = true;
  await Promise.all(wanted.map(askOne));
  asking = false;
  update();
}

async function askOne([part, now, id]) {
  const content = (await fetched([[part, now, id]]))[id];
  keep(answers, MOST_ANSWERS, keyOf({ id }, now), content ?? null);
  if (!content || !part.chart || part.id !== id) return;
  // An answer for where the hand just was is still nearer than what is on show.
  draw(part, known(part, positionsOf(part)) ?? content);
}

async function askAhead() {
  if (packing) return;
  const lacks = (part, slider) => part.ahead.includes(slider) && !packs.has(packKey(part, part.at, slider));
  const slider = charts().flatMap((part) => part.ahead.filter((name) => lacks(part, name)))[0];
  if (slider === undefined) return;
  if (held() || playing || asking) return void (resting = setTimeout(askAhead, REST));
  const wanted = charts().filter((part) => lacks(part, slider)).map((part) => [part, part.at, part.id]);
  packing = true;
  const found = await fetched(wanted, slider);
  packing = false;
  for (const [, at, id] of wanted) keep(packs, MOST_PACKS, packKey({ id }, at, slider), found[id] ?? null);
  askAhead();
}

function receive({ name, content, run, draft, ...rest }) {
  const part = named(name);
  if (part.run === run && part.draft >= draft) return;
  Object.assign(part, rest, { run, draft, content: parse(content) });
}

function chart(parent, plotlyFile, name) {
  const made = (named(name).chart = new Chart(parent, plotlyFile));
  return {
    receive: ({ data }) => receive(data),
    remove() {
      made.remove();
      if (parts.get(name)?.chart === made) delete parts.get(name).chart;
    },
  };
}

const revision = () => ({ receive: ({ data }) => receive(data), remove() {} });

function words(parent, _, name) {
  const made = new Words(parent);
  return { receive: ({ data }) => Object.assign(named(name), { words: made, markdown: data.words }), remove() {} };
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
      while (asking && playing === mine) await pause(0.02);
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

const KINDS = { chart, revision, words, play };
const mounted = new WeakMap();

// Streamlit calls this again with the data of every run.
export function mount(component, plotlyFile) {
  const { parentElement: parent, data } = component;
  if (!mounted.has(parent)) mounted.set(parent, KINDS[data.kind](parent, plotlyFile, data.name));
  mounted.get(parent).receive(component);
  update();
  return () => parent.isConnected || mounted.get(parent).remove();
}
