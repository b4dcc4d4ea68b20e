// In presentation mode, Page Up and Page Down belong to the clicker, whichever control was used last.
// They turn the tour's steps, and scroll any other page.

if (!window.smootherlabClicker) {
  window.smootherlabClicker = true;
  addEventListener("keydown", (event) => {
    const direction = { PageUp: -1, PageDown: 1 }[event.key];
    if (!direction || !document.querySelector(".st-key-clicker")) return;
    event.preventDefault();
    event.stopPropagation();
    const button = document.querySelector(`.st-key-${direction > 0 ? "next" : "previous"} button`);
    if (button && !button.disabled) return button.click();
    document.querySelector("[data-testid=stMain]").scrollBy({ top: direction * 0.8 * innerHeight, behavior: "smooth" });
  }, true);
}
