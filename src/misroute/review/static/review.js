// Every page works without this script.

// Between two pages, keys and clicks do nothing. Otherwise a double click would send a decision
// twice, and the first letters of a search that is typed ahead would be taken for decisions.
let isLeaving = false;
function leave() {
  isLeaving = true;
  setTimeout(() => (isLeaving = false), 2000);
}
addEventListener("pageshow", () => (isLeaving = false));
addEventListener("submit", (event) => {
  if (event.target.method !== "post" || event.defaultPrevented) return;
  if (isLeaving) event.preventDefault();
  leave();
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (isLeaving || document.readyState === "loading") return;
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  if (isTyping && event.key !== "Escape") return;
  const name = event.key === "Escape" ? "Esc" : event.key.toLowerCase();
  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(name)}"]`);
  if (target) {
    event.preventDefault();
    target.click();
    if (target.matches("a")) leave();
  } else if (isTyping) {
    event.target.blur();
  }
});

// The list of tools narrows as one types. Enter picks the first, and the arrows go through it.
addEventListener("DOMContentLoaded", () => {
  // `autofocus` itself takes effect only after the first paint.
  const fields = ["[aria-invalid]", "[autofocus]", "#arguments .field > [name]"];
  fields.map((each) => document.querySelector(each)).find(Boolean)?.focus();

  const list = document.querySelector("#tools");
  if (!list) return;
  const search = document.querySelector("#search");
  const tools = [...list.children];
  const shown = () => [...list.querySelectorAll("button:not([hidden])")];
  search.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const has = (text) => words.every((word) => text.toLowerCase().includes(word));
    const rank = (tool) => (tool.value === search.value.trim() ? 0 : has(tool.value) ? 1 : 2);
    for (const tool of tools) tool.hidden = !has(`${tool.value} ${tool.lastChild.textContent}`);
    list.append(...tools.toSorted((a, b) => a.hidden - b.hidden || rank(a) - rank(b)));
    document.querySelector("#none-found").hidden = shown().length > 0;
  });
  search.form.addEventListener("submit", (event) => {
    event.preventDefault();
    shown()[0]?.click();
  });
  addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [search, ...shown()];
    stops[stops.indexOf(document.activeElement) + step]?.focus();
  });
});
