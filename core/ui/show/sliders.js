// Read and move Streamlit's sliders. A slider is known by its name in the URL, and its position
// counts steps from the left end.

const input = (name) => document.querySelector(`.st-key-control_${name} input[type=range]`);

// Undefined where the page does not show that slider.
export function position(name) {
  const slider = input(name);
  return slider ? Math.round((slider.value - slider.min) / slider.step) : undefined;
}

// As in mid-drag: the server hears nothing until `release`.
export function setPosition(name, steps) {
  const slider = input(name);
  if (!slider) return;
  // React ignores a value assigned in the ordinary way.
  const { set } = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value");
  set.call(slider, Number(slider.min) + steps * slider.step);
  slider.dispatchEvent(new Event("input", { bubbles: true }));
}

export function release(name) {
  for (const type of ["pointerdown", "pointerup"]) {
    input(name)?.dispatchEvent(new PointerEvent(type, { bubbles: true, pointerType: "mouse" }));
  }
}

// Calls `moved` after any slider has moved. Returns whether a pointer is holding one.
export function watch(moved) {
  let held = false;
  new MutationObserver(moved).observe(document.body, { subtree: true, attributeFilter: ["aria-valuetext"] });
  addEventListener("pointerdown", (event) => (held = Boolean(event.target.closest?.(".stSlider"))), true);
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (held = false), true);
  return () => held;
}
