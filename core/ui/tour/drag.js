// Points to drag. drag.py sends the fit and each label's column of J, and puts drag_chart.js first.
// Edits go back as the text that edits.py reads, with a ticket that the answer repeats.

const GRAB = { mouse: 16, touch: 26 }; // pixels from a point within which it is caught
const KEYS_REST = 400; // milliseconds after which a run of key presses counts as one edit
const KEYS =
  "↑ ↓ move the label, ← → choose another, Delete removes it. Double-click adds a point.";

const rounded = (value) => Number(Math.abs(value) < 0.1 ? value.toPrecision(3) : value.toFixed(3));

class Editor {
  constructor(parent) {
    this.root = parent.appendChild(set(document.createElement("div"), { class: "editor" }));
    this.chart = new Chart(this.root);
    this.ticket = 0;
    this.shift = 0; // of the selected label, by a drag or by keys, not yet sent
    this.addButtons();
    const { svg } = this.chart;
    set(svg, { "aria-label": "Data and fit. Each point is a slider for its label." });
    svg.addEventListener("pointerdown", (event) => this.grab(event));
    svg.addEventListener("pointermove", (event) => this.drag(event));
    svg.addEventListener("pointerup", () => this.release());
    svg.addEventListener("pointercancel", () => this.release());
    svg.addEventListener("dblclick", (event) => this.addAt(event));
    svg.addEventListener("keydown", (event) => this.press(event));
    // A finger on a point drags it; anywhere else it scrolls the page.
    svg.addEventListener("touchstart", (event) => this.held && event.preventDefault(), { passive: false });
    this.root.addEventListener("pointerdown", () => this.root.classList.add("pointing"), true);
    this.root.addEventListener("keyup", () => this.root.classList.remove("pointing"));
    // images.js asks for the picture this way, since it is no Plotly figure.
    parent.host.closest("[class*=st-key-chart-]").addEventListener("save", ({ detail }) => this.chart.save(detail));
    this.watcher = new ResizeObserver(() => this.model && this.draw());
    this.watcher.observe(this.root);
  }

  addButtons() {
    const row = this.root.appendChild(set(document.createElement("div"), { class: "buttons" }));
    const actions = {
      "Add a point": () => this.addInGap(),
      Remove: () => this.remove(),
      "Make an outlier": () => this.makeOutlier(),
      Undo: () => this.rewind(this.edits.slice(0, -1)),
      Reset: () => this.rewind([]),
    };
    this.buttons = {};
    for (const [label, act] of Object.entries(actions)) {
      const button = (this.buttons[label] = row.appendChild(document.createElement("button")));
      button.textContent = label;
      button.addEventListener("click", () => {
        if (this.shift) this.settle();
        act();
      });
    }
    this.note = row.appendChild(set(document.createElement("p"), { id: "keys" }));
  }

  get edits() {
    return this.model.edits.split("~").filter(Boolean);
  }

  get point() {
    return this.model.points.find(({ id }) => id === this.model.selected);
  }

  get full() {
    return this.edits.length >= this.model.maxEdits;
  }

  receive(data, send) {
    this.send = send;
    if (data.ticket < this.ticket) return; // the answer to an edit since overtaken
    const busy = this.held || this.timer, old = this.model;
    this.ticket = data.ticket;
    this.model = { ...data, points: data.points.toSorted((a, b) => a.x - b.x) };
    if (busy && data.points.some(({ id }) => id === old.selected)) {
      Object.assign(this.model, { selected: old.selected, range: old.range });
    } else {
      [this.held, this.shift] = [null, 0];
    }
    this.draw();
  }

  // The linear prediction: the fit, plus the shift of one label times its column of J.
  predicted() {
    const { fit, predicted } = this.model.curves, before = fit ?? predicted, { column } = this.point;
    if (!before || !column) return { fit: before };
    return { before, predicted: before.map((value, i) => value + this.shift * column[i]) };
  }

  draw() {
    const { model, shift, point } = this;
    const points = model.points.map((p) => (p === point ? { ...p, y: p.y + shift } : p));
    const [kind, id, by] = (this.edits.at(-1) ?? "").split("_");
    const movedLast = kind === "move" && Number(id) === point.id;
    const from = shift ? point.y : movedLast ? point.y - by : undefined;
    const height = model.height * clamp(Math.min(innerWidth / 1280, innerHeight / 720), 1, 2);
    this.chart.draw({ ...model, height }, points, shift ? this.predicted() : model.curves, from);
    const { buttons, full } = this;
    buttons.Undo.disabled = buttons.Reset.disabled = !model.edits;
    buttons["Add a point"].disabled = buttons["Make an outlier"].disabled = full;
    buttons.Remove.disabled = full || points.length < 2;
    this.note.textContent = full ? "A link holds no more edits. Undo or reset to go on." : KEYS;
    this.note.classList.toggle("urgent", full);
  }

  focus() {
    this.chart.circles.get(this.model.selected)?.focus({ preventScroll: true });
  }

  publish(edits = this.edits) {
    this.model.edits = edits.join("~");
    this.send("change", { edits: this.model.edits, point: this.model.selected, ticket: ++this.ticket });
    this.draw();
  }

  // Ends a drag or a run of key presses. J's prediction stays on show until the refit arrives.
  settle() {
    clearTimeout(this.timer);
    this.timer = null;
    const by = rounded(this.shift), { edits, point } = this;
    if (by) {
      this.model.curves = this.predicted();
      point.y += by;
      edits.push(`move_${point.id}_${by}`);
    }
    this.shift = 0;
    this.publish(edits);
  }

  moveTo(y) {
    if (!this.full) this.shift = clamp(y, ...this.model.range) - this.point.y;
    this.draw();
  }

  near(event) {
    const { left, down } = this.chart.place(event);
    const distance = ({ x, y }) => Math.hypot(this.chart.across(x) - left, this.chart.down(y) - down);
    const nearest = this.model.points.reduce((a, b) => (distance(a) <= distance(b) ? a : b));
    return distance(nearest) <= (GRAB[event.pointerType] ?? GRAB.mouse) ? nearest : null;
  }

  grab(event) {
    if (this.timer) this.settle();
    const point = this.near(event);
    if (!point || event.button || this.held) return;
    event.preventDefault();
    this.chart.svg.setPointerCapture(event.pointerId);
    this.model.selected = point.id;
    this.held = { pointer: event.pointerId, offset: point.y - this.chart.place(event).y };
    this.draw();
    this.focus();
  }

  drag(event) {
    if (this.held?.pointer === event.pointerId) this.moveTo(this.chart.place(event).y + this.held.offset);
    this.chart.svg.classList.toggle("near", Boolean(this.held || this.near(event)));
  }

  release() {
    if (!this.held) return;
    this.held = null;
    this.settle();
  }

  press(event) {
    const { points, range: [low, high] } = this.model;
    const up = { ArrowUp: 1, ArrowDown: -1, PageUp: 5, PageDown: -5 }[event.key];
    const along = { ArrowRight: 1, ArrowLeft: -1, End: Infinity, Home: -Infinity }[event.key];
    const removing = event.key === "Delete" || event.key === "Backspace";
    if (this.held || event.altKey || event.ctrlKey || event.metaKey || !(up || along || removing)) return;
    event.preventDefault();
    event.stopPropagation();
    if (this.shift && !up) this.settle();
    if (removing) return this.remove();
    if (up) {
      this.moveTo(this.point.y + this.shift + (up * (high - low)) / 50);
    } else {
      this.model.selected = points[clamp(points.indexOf(this.point) + along, 0, points.length - 1)].id;
      this.draw();
      this.focus();
    }
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.settle(), KEYS_REST);
  }

  add(x, y) {
    const { model, edits } = this;
    if (this.full) return;
    model.selected = -1 - edits.filter((edit) => edit.startsWith("add")).length;
    model.points = [...model.points, { id: model.selected, x, y }].sort((a, b) => a.x - b.x);
    this.publish([...edits, `add_${rounded(x)}_${rounded(y)}`]);
    this.focus();
  }

  addAt(event) {
    const { x, y } = this.chart.place(event), { grid, range } = this.model;
    if (!this.near(event)) this.add(clamp(x, grid[1], grid.at(-2)), clamp(y, ...range));
  }

  // On the fit, in the middle of the widest stretch without data.
  addInGap() {
    const { grid, points, curves, range } = this.model;
    const edges = [grid[0], ...points.map(({ x }) => x), grid.at(-1)];
    const widths = edges.slice(1).map((edge, i) => edge - edges[i]);
    const widest = widths.indexOf(Math.max(...widths)), x = edges[widest] + widths[widest] / 2;
    this.add(x, clamp(curves.fit?.[grid.findIndex((at) => at >= x)] ?? this.point.y, ...range));
  }

  remove() {
    const { model, point } = this, rank = model.points.indexOf(point);
    if (this.full || model.points.length < 2) return;
    model.points = model.points.filter((other) => other !== point);
    model.selected = model.points[Math.min(rank, model.points.length - 1)].id;
    this.publish([...this.edits, `remove_${point.id}`]);
    this.focus();
  }

  // Towards the side with more room.
  makeOutlier() {
    const { outlier, range: [low, high] } = this.model;
    this.shift = this.point.y < (low + high) / 2 ? outlier : -outlier;
    this.settle();
  }

  rewind(edits) {
    this.publish(edits);
    this.focus();
  }
}

const editors = new WeakMap();

// Streamlit calls this again with the data of every run.
export default function ({ parentElement, data, setStateValue }) {
  if (!editors.has(parentElement)) editors.set(parentElement, new Editor(parentElement));
  const editor = editors.get(parentElement);
  editor.receive(structuredClone(data), setStateValue);
  return () => {
    if (editor.root.isConnected) return;
    clearTimeout(editor.timer);
    editor.watcher.disconnect();
  };
}
