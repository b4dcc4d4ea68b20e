// Plotly paints a heatmap of uneven cells one rectangle at a time, in 20 ms for n = 64. On the page
// it paints one cell instead, and its picture is replaced by ours, sampled on the grid of pixels.
// Plotly keeps J's own entries for hover, and paints saved images itself.

const SHADES = 255;

function canvas(width, height) {
  const made = Object.assign(document.createElement("canvas"), { width, height });
  return made.getContext("2d", { willReadFrequently: true });
}

function palette(colorscale) {
  const pen = canvas(SHADES, 1), gradient = pen.createLinearGradient(0, 0, SHADES, 0);
  for (const [at, colour] of colorscale) gradient.addColorStop(at, colour);
  pen.fillStyle = gradient;
  pen.fillRect(0, 0, SHADES, 1);
  return new Uint32Array(pen.getImageData(0, 0, SHADES, 1).data.buffer);
}

// For each of `count` pixels over `length` from `start`, the cell under its centre.
function cellsAlong(axis, edges, start, length, count) {
  const cells = new Int32Array(count), ends = Array.from(edges, (edge) => ((axis.c2p(edge) - start) * count) / length);
  for (let k = 0; k + 1 < ends.length; k++) {
    const [from, to] = [ends[k], ends[k + 1]].map((end) => Math.max(0, Math.round(end))).sort((a, b) => a - b);
    cells.fill(k, from, to);
  }
  return cells;
}

function paint(image, { x, y, z }, { xaxis, yaxis }, { colorscale, cmin, cmax }) {
  const [left, top, wide, high] = ["x", "y", "width", "height"].map((name) => Number(image.getAttribute(name)));
  const [width, height] = [wide, high].map((size) => Math.max(1, Math.round(size * devicePixelRatio)));
  const columns = cellsAlong(xaxis, x, left, wide, width), rows = cellsAlong(yaxis, y, top, high, height);
  const shades = palette(colorscale), pixels = new Uint32Array(width * height), scale = SHADES / (cmax - cmin);
  for (let row = 0; row < height; row++) {
    const values = z[rows[row]];
    for (let column = 0; column < width; column++) {
      const shade = Math.min(Math.max((values[columns[column]] - cmin) * scale, 0), SHADES - 1);
      pixels[row * width + column] = shades[Math.floor(shade)]; // a gap stays transparent
    }
  }
  const pen = canvas(width, height);
  pen.putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), width), 0, 0);
  image.setAttributeNS("http://www.w3.org/1999/xlink", "href", pen.canvas.toDataURL());
}

// Call it once `plot` is drawn. It changes every later heatmap.
export function paintQuickly(plot) {
  const module = plot._fullData?.find(({ type }) => type === "heatmap")?._module;
  if (!module || module.plotByCells) return;
  module.plotByCells = module.plot;
  module.plot = (plot, axes, heatmaps, layer) => {
    const plain = ([{ trace }]) => trace._colorAx && !trace.texttemplate && !trace.xgap && !trace.zsmooth;
    if (plot._context.staticPlot || !heatmaps.every(plain)) return module.plotByCells(plot, axes, heatmaps, layer);
    const ends = (edges) => [edges[0], edges.at(-1)];
    const single = heatmaps.map(([whole]) => [{ ...whole, whole, x: ends(whole.x), y: ends(whole.y), z: [[0]] }]);
    module.plotByCells(plot, axes, single, layer);
    for (const image of layer.node().querySelectorAll("image")) {
      const [{ whole }] = image.parentNode.__data__;
      paint(image, whole, axes, whole.trace._colorAx);
    }
  };
}
