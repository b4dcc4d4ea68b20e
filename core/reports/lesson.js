// The exported tour: the address's fragment chooses the step, and its slider a stored position.

const steps = JSON.parse(document.getElementById("steps").textContent);
const sections = [...document.querySelectorAll("section")];
const CONFIG = { displayModeBar: false, doubleClick: false };
const PLAY_SECONDS = 6, LONGEST_FRAME = 1.2, NARROW = 500;
let step, playing;

function draw() {
  const section = sections[step], at = section.querySelector("input").value;
  const { figures, captions, finding } = structuredClone(steps[step].positions[at]);
  section.querySelector("output").textContent = steps[step].labels[at];
  section.querySelector(".finding").innerHTML = finding;
  section.querySelectorAll("figure").forEach(({ children: [plot, caption] }, k) => {
    const { data, layout } = figures[k], width = plot.clientWidth;
    caption.innerHTML = captions[k];
    Plotly.react(plot, data, { ...layout, width, ...(width < NARROW && { font: { size: 13 } }) }, CONFIG);
  });
}

function stop() {
  clearInterval(playing);
  playing = null;
  for (const button of document.querySelectorAll(".try button")) button.textContent = "Play";
}

function play(slider, button) {
  const move = (to) => ((slider.value = to), draw());
  const seconds = Math.min(PLAY_SECONDS / slider.max, LONGEST_FRAME);
  playing = setInterval(() => (slider.value === slider.max ? stop() : move(Number(slider.value) + 1)), 1000 * seconds);
  button.textContent = "Stop";
  move(0);
}

function turn() {
  const number = Number(location.hash.slice(1));
  step = sections[number - 1] ? number - 1 : 0;
  stop();
  sections.forEach((section, k) => (section.hidden = k !== step));
  document.querySelectorAll("nav span a").forEach((link, k) => (link.ariaCurrent = k === step ? "step" : null));
  for (const [rel, to] of [["prev", step - 1], ["next", step + 1]]) {
    const link = document.querySelector(`[rel=${rel}]`);
    sections[to] ? (link.href = `#${to + 1}`) : link.removeAttribute("href");
  }
  draw();
}

sections.forEach((section, k) => {
  const slider = section.querySelector("input"), button = section.querySelector("button");
  slider.value = steps[k].start;
  slider.oninput = () => (stop(), draw());
  button.onclick = () => (playing ? stop() : play(slider, button));
});
// A presenter's clicker sends these keys.
addEventListener("keydown", (event) => {
  const rel = { PageUp: "prev", PageDown: "next" }[event.key];
  if (!rel) return;
  event.preventDefault();
  document.querySelector(`[rel=${rel}]`).click();
});
addEventListener("hashchange", turn);
addEventListener("resize", draw);
turn();
