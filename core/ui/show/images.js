// Buttons that save a figure as PNG or SVG. The figure is in the container that `data.key` names.

// An image cannot use the page's web font. Measured in one font and shown in another, a legend overlaps.
const FONT = "Arial, Helvetica, sans-serif";

async function save({ key, name }, format) {
  const frame = document.querySelector(`.st-key-${key}`);
  const plot = frame.querySelector(".js-plotly-plot");
  if (!plot) return frame.dispatchEvent(new CustomEvent("save", { detail: { name, format } }));
  const { width, height } = plot.getBoundingClientRect();
  const layout = { ...plot.layout, font: { ...plot.layout.font, family: FONT } };
  const scale = format === "png" ? 2 : 1;
  const href = await window.Plotly.toImage({ data: plot.data, layout }, { format, width, height, scale });
  // Plotly.downloadImage clicks a link in the page's body, which closes the popover.
  Object.assign(document.createElement("a"), { href, download: `${name}.${format}` }).click();
}

export default function ({ parentElement, data }) {
  for (const button of parentElement.querySelectorAll("button")) {
    button.onclick = () => save(data, button.value);
  }
}
