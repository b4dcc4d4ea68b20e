// Buttons that save a figure as PNG or SVG, or as HTML with a slider of its own.

// An image cannot use the page's web font. Measured in one font and shown in another, a legend overlaps.
const FONT = "Arial, Helvetica, sans-serif";

async function save({ name }, format) {
  const frame = document.querySelector(`.st-key-chart-${name}`);
  const plot = frame.querySelector(".js-plotly-plot");
  if (!plot) return frame.dispatchEvent(new CustomEvent("save", { detail: { name, format } }));
  const { width, height } = plot.getBoundingClientRect();
  const layout = { ...plot.layout, font: { ...plot.layout.font, family: FONT } };
  const scale = format === "png" ? 2 : 1;
  const href = await window.Plotly.toImage({ data: plot.data, layout }, { format, width, height, scale });
  download(href, `${name}.${format}`);
}

async function saveWithSlider({ name, token, route }, over, status) {
  status.textContent = "Computing each position…";
  try {
    const address = new URL(`${route}?${new URLSearchParams({ name, over })}`, location.href);
    const response = await fetch(address, { headers: { "X-Visit": token } });
    if (response.ok) download(URL.createObjectURL(await response.blob()), `${name}-over-${over}.html`);
    status.textContent = response.ok ? "" : await response.text();
  } catch {
    status.textContent = "The server did not answer. Try again.";
  }
}

// Plotly.downloadImage clicks a link in the page's body, which closes the popover.
const download = (href, download) => Object.assign(document.createElement("a"), { href, download }).click();

export default function ({ parentElement, data }) {
  const status = Object.assign(document.createElement("span"), { role: "status" });
  const button = (textContent, onclick) => Object.assign(document.createElement("button"), { textContent, onclick });
  parentElement.querySelector("p").replaceChildren(
    ...["png", "svg"].map((format) => button(`Image as ${format.toUpperCase()}`, () => save(data, format))),
    ...data.sliders.map((over) => button(`HTML with a slider for ${over}`, () => saveWithSlider(data, over, status))),
    status,
  );
}
