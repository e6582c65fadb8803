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

// The next page can be there before the second half of a double click, or of a key that is hit
// twice. Nobody has read that page yet.
const DOUBLE_PRESS_MS = 400;
let lastKey = "";
addEventListener("submit", () => sessionStorage.setItem("sent", JSON.stringify([lastKey, Date.now()])));
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});
addEventListener("pointerdown", () => (lastKey = ""));
addEventListener("input", () => sessionStorage.removeItem("sent")); // who types has read the page

function isSecondPress(event) {
  const [key, time] = JSON.parse(sessionStorage.getItem("sent") ?? "[]");
  return event.repeat || (event.key === key && Date.now() - time < DOUBLE_PRESS_MS);
}

function isEdited(field) {
  if (field.matches("select")) return !field.selectedOptions[0]?.defaultSelected && field.selectedIndex > 0;
  return field.value !== field.defaultValue && field.type !== "checkbox";
}

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  const hasControl = event.ctrlKey || event.metaKey;
  const isSending = event.key === "Enter" && (hasControl || !event.target.matches("textarea"));
  lastKey = event.key;
  if (isSecondPress(event)) {
    if (isSending) event.preventDefault();
    return;
  }
  if (isLeaving || document.readyState === "loading") return;
  const needsHelp = hasControl || event.target.matches("#arguments select"); // to send its form
  if (isSending && needsHelp && event.target.form && !event.target.matches("button")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  if (hasControl || event.altKey || (isTyping && event.key !== "Escape")) return;
  const name = event.key === "Escape" ? "Esc" : event.key.toLowerCase();
  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(name)}"]`);
  if (!target) {
    if (isTyping) event.target.blur();
    return;
  }
  // A stray letter must not take the page away from under what was typed.
  const edited = [...document.querySelectorAll("textarea, #arguments .field > [name]")].find(isEdited);
  if (edited && name !== "Esc" && target.form !== edited.form) return;
  event.preventDefault();
  target.click();
  if (target.matches("a")) leave();
});

// Follows a job, and shows its page anew once it has ended. Without this script the page reloads.
async function follow(progress) {
  try {
    const state = await (await fetch(progress.dataset.address)).json();
    progress.textContent = state.text;
    if (state.ended && !isLeaving) {
      const fields = [...document.querySelectorAll("textarea")]; // a stopped job's page has its form
      if (fields.some(isEdited)) progress.parentElement.hidden = true;
      else location.reload();
      return;
    }
  } catch {
    progress.textContent = "misroute review has ended. Copy what you typed, and start it again.";
  }
  setTimeout(follow, 300, progress);
}
addEventListener("DOMContentLoaded", () => document.querySelectorAll("#progress").forEach(follow));

// The list of tools narrows as one types. Enter then picks the first, and the arrows go through it.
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
    if (search.value.trim()) shown()[0]?.click();
  });
  addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [search, ...shown()];
    stops[stops.indexOf(document.activeElement) + step]?.focus();
  });
});
