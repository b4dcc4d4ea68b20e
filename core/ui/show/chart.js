// A Plotly chart, and the sentence beside it.

import { paintQuickly } from "./heatmaps.js";
import { release, setPosition } from "./sliders.js";

const ARRAYS = { f8: Float64Array, f4: Float32Array };
const CONFIG = { displayModeBar: false, doubleClick: false };
const REST = 250; // milliseconds without a change, after which a figure out of view is drawn
const UNDER = { // a legend under the plot, with one entry to a row
  orientation: "h", x: 0, y: 0, xref: "container", yref: "container", yanchor: "bottom",
  entrywidth: 1, entrywidthmode: "fraction", tracegroupgap: 0, maxheight: 1000,
};
const isArray = (node) => Array.isArray(node) || ArrayBuffer.isView(node);

// JSON, with Plotly's base64 records as typed arrays, nested by their shape.
export function parse(text) {
  return JSON.parse(text, (_, node) => {
    if (node?.bdata === undefined) return node;
    const letters = atob(node.bdata), bytes = new Uint8Array(letters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
    return nested(new ARRAYS[node.dtype](bytes.buffer), node.shape.split(",").slice(0, -1));
  });
}

function nested(flat, [count, ...inner]) {
  if (count === undefined) return flat;
  const size = flat.length / count;
  return Array.from({ length: count }, (_, i) => nested(flat.subarray(i * size, (i + 1) * size), inner));
}

function same(a, b) {
  if (Object.is(a, b)) return true;
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return false;
  if (isArray(a)) {
    if (a.length !== b.length) return false;
    // Rounding differs between a value computed alone and in a batch, by far less than a pixel.
    const room = typeof a[0] === "number" && a.length < 1e4 ? 3e-4 * (Math.max(...a) - Math.min(...a)) : 0;
    return a.every((item, i) => (room > 0 && Math.abs(item - b[i]) <= room) || same(item, b[i]));
  }
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => same(a[key], b[key]));
}

// Plotly writes into the records that it is given, and recomputes whatever has a new array.
// So records are copied, and an array that has not changed is passed as the same object.
function forPlotly(node, before, given) {
  if (!node || typeof node !== "object") return node;
  if (isArray(node) && node[0]?.constructor !== Object) return same(node, before) && given ? given : node.slice();
  const entries = Object.entries(node).filter(([, value]) => value !== null);
  const copies = entries.map(([key, value]) => [key, forPlotly(value, before?.[key], given?.[key])]);
  return Object.assign(Array.isArray(node) ? [] : {}, Object.fromEntries(copies));
}

// Plotly redraws a whole figure to move one line, which takes 100 ms over heatmaps.
// So plain lines and boxes are moved and restyled here, in the drawing and in its layout.
const isPlain = ({ type, label }) => ["line", "rect"].includes(type) && !label?.text;
const fixedPart = (shape) =>
  isPlain(shape) ? { ...shape, x0: 0, x1: 0, y0: 0, y1: 0, line: { ...shape.line, color: 0, width: 0 } } : shape;

function moveShape(plot, shape, index) {
  const path = plot.querySelector(`.shapelayer path[data-index="${index}"]`), full = plot._fullLayout;
  if (!path) return;
  const [x0, x1, y0, y1] = ["x0", "x1", "y0", "y1"].map((end) => {
    const value = shape[end], [ref, domain] = (shape[`${end[0]}ref`] ?? end[0]).split(" ");
    const axis = full[`${end[0]}axis${ref.slice(1)}`], { l, t, w, h } = full._size;
    if (axis && !domain) return axis._offset + axis.d2p(value);
    const [start, length] = axis ? [axis._offset, axis._length] : end[0] === "x" ? [l, w] : [t, h];
    return start + length * (end[0] === "x" ? value : 1 - value);
  });
  path.setAttribute("d", shape.type === "line" ? `M${x0},${y0}L${x1},${y1}` : `M${x0},${y0}H${x1}V${y1}H${x0}Z`);
  Object.assign(path.style, { stroke: shape.line?.color, strokeWidth: shape.line?.width });
  Object.assign(plot.layout.shapes[index], forPlotly(shape));
}

let loading;
function loadPlotly(file) {
  loading ??= new Promise((loaded, failed) => {
    if (window.Plotly) return loaded();
    const script = Object.assign(document.createElement("script"), { onload: loaded, onerror: failed });
    script.src = new URL(file, import.meta.url);
    document.head.append(script);
  }).then(() => window.Plotly);
  return loading;
}

export class Chart {
  constructor(parent, plotlyFile) {
    this.box = parent.appendChild(Object.assign(document.createElement("div"), { className: "live-chart" }));
    this.box.dataset.testid = "stPlotlyChart";
    this.plot = this.box.appendChild(document.createElement("div"));
    this.box.addEventListener("click", (event) => this.clicked(event));
    const enlarge = Object.assign(document.createElement("button"), { className: "live-enlarge" });
    enlarge.title = enlarge.ariaLabel = "Full screen";
    enlarge.onclick = () => (document.fullscreenElement ? document.exitFullscreen() : this.box.requestFullscreen());
    if (document.fullscreenEnabled) this.box.append(enlarge);
    this.watchers = [
      new ResizeObserver(() => this.draw()),
      new IntersectionObserver((changes) => (this.inView = changes.at(-1).isIntersecting)),
    ];
    for (const watcher of this.watchers) watcher.observe(this.box);
    loadPlotly(plotlyFile).then((Plotly) => {
      this.Plotly = Plotly;
      this.draw();
    });
  }

  show(figure, { click, legendRows }) {
    Object.assign(this, { figure, click, legendRows });
    this.box.classList.toggle("clickable", Boolean(click));
    clearTimeout(this.timer);
    if (this.inView || !this.drawn) this.draw();
    else this.timer = setTimeout(() => this.draw(), REST);
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.box;
    if (!this.Plotly || !this.figure || !width) return;
    const wanted = { data: this.figure.data, layout: { ...this.figure.layout, width, height } };
    if (this.legendRows && matchMedia("(max-width: 700px)").matches) wanted.layout.legend = UNDER;
    if (same(wanted, this.wanted)) return;
    const shapes = wanted.layout.shapes ?? [];
    const rest = { ...wanted, layout: { ...wanted.layout, shapes: shapes.map(fixedPart) } };
    if (!same(rest, this.drawn)) {
      this.data = forPlotly(wanted.data, this.drawn?.data, this.data);
      this.drawn = rest;
      this.Plotly.react(this.plot, this.data, forPlotly(wanted.layout), CONFIG);
      paintQuickly(this.plot);
    }
    shapes.forEach((shape, index) => isPlain(shape) && moveShape(this.plot, shape, index));
    this.wanted = wanted;
  }

  // Plotly reports clicks on points only, and this is wanted anywhere in a panel.
  clicked({ clientX, clientY, target }) {
    if (!this.click || target.matches("button")) return;
    const [slider, axis, values] = this.click;
    for (const panel of this.plot.querySelectorAll(".nsewdrag")) {
      const { left, bottom, width, height } = panel.getBoundingClientRect();
      const share = { x: (clientX - left) / width, y: (bottom - clientY) / height };
      if (Math.min(share.x, share.y) < 0 || Math.max(share.x, share.y) > 1) continue;
      const number = panel.dataset.subplot.match(`${axis}(\\d*)`)[1];
      const { type, range: [low, high] } = this.plot.layout[`${axis}axis${number}`];
      const at = low + share[axis] * (high - low); // a log axis has its range in logarithms
      const gaps = values.map((value) => Math.abs((type === "log" ? Math.log10(value) : value) - at));
      setPosition(slider, gaps.indexOf(Math.min(...gaps)));
      return release(slider);
    }
  }

  remove() {
    clearTimeout(this.timer);
    for (const watcher of this.watchers) watcher.disconnect();
    this.Plotly?.purge(this.plot);
  }
}

// Stands in for the Markdown beside it, while that describes another position of a slider.
export class Words {
  constructor(parent) {
    this.box = parent.appendChild(Object.assign(document.createElement("div"), { className: "live-words" }));
  }

  show(markdown, content) {
    const element = (tag, children) => {
      const made = document.createElement(tag);
      made.append(...children);
      return made;
    };
    const piece = (words, i) => element(i % 2 ? "strong" : "span", [words.replace(/\\(.)/g, "$1")]);
    const paragraphs = markdown === content ? [] : markdown.split("\n\n");
    this.box.closest("[class*=st-key-finding-]")?.toggleAttribute("data-moved", paragraphs.length > 0);
    this.box.replaceChildren(...paragraphs.map((words) => element("p", words.split("**").map(piece))));
  }
}
