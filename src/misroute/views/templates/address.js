// The address holds the page's whole state, as in #model=shop[main]&change=broken&case=refund.
// A control only changes the address, and every part of the page is drawn from it.
const painters = []; // each is called with the state, whenever that changes
const picker = document.querySelector("header select");
const contents = document.querySelector("nav details");
const wideScreen = matchMedia("(min-width: 70rem)");

function stateOf(hash) {
  const text = hash.replace(/^#/, "");
  if (text && !text.includes("=")) return { at: text }; // a plain link to a section
  return Object.fromEntries(new URLSearchParams(text));
}

function addressOf(state) {
  const pairs = Object.entries(state).filter(([, value]) => value);
  if (pairs.length === 1 && state.at) return `#${state.at}`;
  return `#${new URLSearchParams(pairs)}`;
}

function paint() {
  const state = stateOf(location.hash);
  for (const painter of painters) painter(state);
}

// Changes some of the state. Back undoes it, unless it only amends the last change.
function change(changes, { amend = false } = {}) {
  const address = addressOf({ ...stateOf(location.hash), ...changes });
  if (amend || address === location.hash) history.replaceState("seen", "", address);
  else history.pushState("seen", "", address);
  paint();
}

// Scrolls to a section, and has the keyboard go on from there.
function reveal(id) {
  const section = document.getElementById(id);
  if (!section) return;
  for (const fold of [section.closest("details"), section.querySelector(":scope > .fold")]) {
    if (fold) fold.open = true;
  }
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

// Draws an address that was opened, typed or gone back to. Only a new one needs scrolling.
function arrive() {
  paint();
  if (history.state === "seen") return;
  history.replaceState("seen", "");
  const { at, model, case: id, of, ...filters } = stateOf(location.hash);
  if (at) reveal(at);
  else if (Object.keys(filters).length) reveal("cases");
}

function followLink(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const target = stateOf(link.hash);
  if (target.case) {
    change({ case: target.case, of: target.of });
  } else if (target.at && link.id !== "clear") {
    contents.open = wideScreen.matches;
    change(target.model ? { ...target, expected: "", got: "" } : target);
    reveal(target.at);
  } else {
    // A heat map's cell, or "Clear the filters": nothing else may narrow the table.
    history.pushState("seen", "", link.hash);
    paint();
    reveal("cases");
  }
}

// Sets a drop-down list. It gains the value if need be, so that it never hides a filter.
function choose(select, value = "") {
  if (![...select.options].some((option) => option.value === value)) select.add(new Option(value, value));
  select.value = value;
}

let pickedModel = "";
function paintModel({ model = "" }) {
  if (!picker || model === pickedModel) return;
  pickedModel = model;
  choose(picker, model);
  for (const part of document.querySelectorAll("[data-model]")) {
    const isForAll = model === "" && !("ifPicked" in part.dataset);
    part.hidden = !isForAll && part.dataset.model !== model;
  }
  const findings = [...document.querySelectorAll("[data-pick]")];
  const pick = findings.some((part) => part.dataset.pick === model) ? model : "";
  for (const part of findings) part.hidden = part.dataset.pick !== pick;
  // A section of figures that has none of this model leaves the page, and the contents.
  for (const section of document.querySelectorAll("main > section:not(#summary, #by-model, [data-pick]):has([data-model])")) {
    section.hidden = !section.querySelector("[data-model]:not([hidden])");
    contents.querySelector(`[href="#${section.id}"]`).hidden = section.hidden;
  }
}

painters.push(paintModel);
picker?.addEventListener("change", () => change({ model: picker.value, expected: "", got: "" }));
document.addEventListener("click", followLink);
addEventListener("popstate", arrive);
contents.open = wideScreen.matches;
wideScreen.addEventListener("change", () => (contents.open = wideScreen.matches));
