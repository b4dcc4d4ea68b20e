// The drawing behind drag.js. Styles are attributes, so that the SVG can be saved as it stands.

const INK = "#111111", GREY = "#777777", PALE = "#B5B5B5", GRID = "#EEEEEE";

function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function shape(parent, tag, attributes = {}, words = "") {
  const node = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  node.textContent = words;
  return parent.appendChild(node);
}

const signed = (value, digits) => value.toFixed(digits).replace("-", "−");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Round values, about four of them.
function ticks(low, high) {
  const rough = (high - low) / 5, unit = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((k) => k * unit).find((size) => size >= rough);
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, k) => Number(((first + k) * step).toPrecision(6)));
}

class Chart {
  constructor(parent) {
    this.svg = shape(parent, "svg", { role: "group", "font-family": "Source Sans, Arial, sans-serif" });
    this.back = shape(this.svg, "g", { "aria-hidden": true });
    this.front = shape(this.svg, "g");
    this.circles = new Map(); // kept between drawings, or the keyboard would lose its place
  }

  // `curves` has any of before, predicted and fit; `from` is where the moved label started.
  draw(model, points, curves, from) {
    this.width = this.svg.getBoundingClientRect().width;
    if (!this.width) return;
    set(this.svg, { height: model.height, "font-size": model.font, fill: INK });
    this.back.replaceChildren();
    shape(this.back, "rect", { width: this.width, height: model.height, fill: "white" });
    const lines = this.styles(model, curves);
    this.scale(model, this.legend(model, lines));
    this.axes(model);
    this.curves(model, curves, lines);
    this.points(model, points, from);
  }

  styles({ name, colours }, curves) {
    const all = {
      before: ["before", { stroke: PALE, "stroke-width": 3 }],
      fit: [curves.before ? "true refit" : `fit by ${name}`, { stroke: colours.fit, "stroke-width": 4 }],
      predicted: ["predicted from J", { stroke: colours.predicted, "stroke-width": 3.5, "stroke-dasharray": "7 5" }],
    };
    return Object.entries(all).filter(([curve]) => curves[curve]);
  }

  // Returns its height, which depends on the width alone: the axes must not move under a drag.
  legend({ font }, lines) {
    const rows = this.width < 25 * font ? 2 : 1;
    let left = 4, top = font;
    for (const [, [label, style]] of lines) {
      const words = shape(this.back, "text", {}, label), size = 30 + words.getComputedTextLength();
      if (left > 4 && left + size > this.width) [left, top] = [4, top + 1.25 * font];
      set(words, { x: left + 30, y: top });
      shape(this.back, "path", { d: `M${left} ${top - 0.3 * font}h24`, ...style });
      left += size + 14;
    }
    return rows * 1.25 * font + 10;
  }

  scale({ grid, range: [low, high], font, height }, top) {
    const box = (this.box = { left: 3.2 * font, right: this.width - 14, top, bottom: height - 2.6 * font });
    const across = (box.right - box.left) / (grid.at(-1) - grid[0]), up = (box.bottom - top) / (high - low);
    this.across = (x) => box.left + (x - grid[0]) * across;
    this.down = (y) => box.bottom - (y - low) * up;
    this.place = ({ clientX, clientY }) => {
      const corner = this.svg.getBoundingClientRect();
      const left = clientX - corner.left, down = clientY - corner.top;
      return { left, down, x: grid[0] + (left - box.left) / across, y: low + (box.bottom - down) / up };
    };
  }

  axes({ grid, range, font, height }) {
    const { left, right, top, bottom } = this.box;
    const write = (words, x, y, anchor) =>
      shape(this.back, "text", { x, y, "text-anchor": anchor }, String(words).replace("-", "−"));
    for (const x of ticks(grid[0], grid.at(-1))) {
      shape(this.back, "path", { d: `M${this.across(x)} ${top}V${bottom}`, stroke: GRID });
      write(x, this.across(x), bottom + 1.2 * font, "middle");
    }
    for (const y of ticks(...range)) {
      shape(this.back, "path", { d: `M${left} ${this.down(y)}H${right}`, stroke: GRID });
      write(y, left - 8, this.down(y) + 0.3 * font, "end");
    }
    write("x", (left + right) / 2, height - 4, "middle");
    write("y", 2, (top + bottom) / 2, "start");
  }

  curves({ grid, colours }, curves, lines) {
    const { left, right, top, bottom } = this.box, size = { width: right - left, height: bottom - top };
    const inside = shape(this.back, "svg", {
      x: left, y: top, ...size, viewBox: `${left} ${top} ${size.width} ${size.height}`,
    });
    const path = (values) => values.map((y, i) => `${this.across(grid[i])},${this.down(y)}`);
    const moved = curves.predicted ?? curves.fit;
    if (curves.before && moved) {
      const outline = [...path(curves.before), ...path(moved).reverse()].join(" ");
      shape(inside, "polygon", { points: outline, fill: colours.predicted, opacity: 0.1 });
    }
    for (const [name, [, style]] of lines) {
      shape(inside, "polyline", { class: name, points: path(curves[name]).join(" "), fill: "none", ...style });
    }
  }

  points({ selected, range, edits, font }, points, from) {
    for (const [id, circle] of this.circles) {
      if (!points.some((point) => point.id === id) && this.circles.delete(id)) circle.remove();
    }
    const radius = points.length > 80 ? 4 : 6.5;
    points.forEach(({ id, x, y }, rank) => {
      if (!this.circles.has(id)) this.circles.set(id, shape(this.front, "circle", { role: "slider" }));
      const chosen = id === selected, cx = this.across(x), cy = this.down(y);
      set(this.circles.get(id), {
        cx, cy, r: chosen ? 10 : radius, fill: chosen ? INK : GREY, stroke: "white", "stroke-width": 1.5,
        tabindex: chosen ? 0 : -1,
        "aria-label": `Label ${rank + 1} of ${points.length}, at x = ${signed(x, 2)}`,
        "aria-orientation": "vertical", "aria-describedby": "keys",
        "aria-valuemin": range[0].toFixed(2), "aria-valuemax": range[1].toFixed(2), "aria-valuenow": y.toFixed(3),
      });
      if (chosen && from !== undefined) {
        shape(this.back, "path", { d: `M${cx} ${this.down(from)}V${cy}`, stroke: GREY, "stroke-width": 2 });
      } else if (chosen && !edits) {
        shape(this.back, "circle", { class: "beacon", cx, cy, r: 17, fill: "none", stroke: INK, "stroke-width": 2 });
        const x = clamp(cx, this.box.left + 2 * font, this.box.right - 2 * font);
        shape(this.back, "text", { x, y: cy - 26, "text-anchor": "middle", "font-weight": 600 }, "↕ drag me");
      }
    });
  }

  async save({ name, format }) {
    const { width, height } = this.svg.getBoundingClientRect(), image = new Image();
    const drawing = new XMLSerializer().serializeToString(set(this.svg.cloneNode(true), { width }));
    let href = (image.src = `data:image/svg+xml,${encodeURIComponent(drawing)}`);
    if (format === "png") {
      await image.decode();
      const canvas = set(document.createElement("canvas"), { width: 2 * width, height: 2 * height });
      canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
      href = canvas.toDataURL("image/png");
    }
    set(document.createElement("a"), { download: `${name}.${format}`, href }).click();
  }
}
