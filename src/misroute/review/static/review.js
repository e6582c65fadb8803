// The keys. Every page works without this script.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  if (isTyping && event.key !== "Escape") return;
  const name = event.key === "Escape" ? "Esc" : event.key.toLowerCase();
  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(name)}"]`);
  if (target) {
    event.preventDefault();
    target.click();
  } else if (isTyping) {
    event.target.blur();
  }
});
