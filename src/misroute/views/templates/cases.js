// Filters every case, but puts only a page of them into the document, and only ever as text.
const PAGE = 50;
const TONES = { broken: "bad", failed: "bad", deleted: "bad", fixed: "good", pass: "good", passed: "good" };
const data = JSON.parse(document.getElementById("data").textContent);
const modelNames = new Map(data.models);
const rows = data.rows.map(([id, model, status, outcome, tags, marks, cells, facts, transcripts]) => {
  return { id, model, status, outcome, tags, marks, cells, facts, transcripts };
});

const table = document.getElementById("cases");
const search = table.querySelector("input");
const choices = [...table.querySelectorAll("select")];
const headers = [...table.querySelectorAll("th")].map((header) => header.textContent);
const body = table.querySelector("tbody");
const more = table.querySelector("button");
let found = [];
let drawnFilters = null;
let cellNote = "";
let isTyping = false;

// Adds an element that holds text.
function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

function valuesOf(row, select) {
  return [row[select.dataset.field]].flat();
}

function textOf(row) {
  if (row.text === undefined) {
    const lines = row.transcripts.flatMap((transcript) => transcript.at(-1));
    const texts = [...row.facts, ...lines].map(([, text]) => text);
    row.text = [row.id, row.model, row.status, row.tags, row.cells, texts].flat().join("\n").toLowerCase();
  }
  return row.text;
}

// The cases behind one number of a heat map.
function inCell(matching, { expected, got }) {
  const idsByModel = new Map();
  for (const [model, cellExpected, cellGot, ids] of data.cells) {
    if (cellExpected === expected && cellGot === got) idsByModel.set(model, new Set(ids));
  }
  return matching.filter((row) => row.status !== "deleted" && idsByModel.get(row.model)?.has(row.id));
}

function matches(state) {
  let matching = rows;
  if (state.model) matching = matching.filter((row) => row.model === state.model);
  if (state.expected) matching = inCell(matching, state);
  for (const select of choices) {
    if (select.value) matching = matching.filter((row) => valuesOf(row, select).includes(select.value));
  }
  for (const word of search.value.toLowerCase().match(/\S+/g) ?? []) {
    matching = matching.filter((row) => textOf(row).includes(word));
  }
  return matching;
}

function addRow(row) {
  const line = body.insertRow();
  const name = add(line, "td");
  add(name, "a", row.id).href = addressOf({ case: row.id, of: row.model });
  if (modelNames.size > 1) add(name, "small", row.model);
  const status = add(line, "td");
  add(status, "span", row.status, TONES[row.status]).title = data.meanings[row.status] ?? "";
  if (row.marks.length) add(status, "small", row.marks.join(", "));
  for (const text of row.cells) add(line, "td", text);
  for (const cell of line.cells) cell.dataset.label = headers[cell.cellIndex];
}

function showMore() {
  found.slice(body.rows.length, body.rows.length + PAGE).forEach(addRow);
  more.hidden = body.rows.length === found.length;
  let said = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} cases${cellNote}`;
  if (!more.hidden) said += `, the first ${body.rows.length} shown`;
  table.querySelector("output").value = said;
}

function paintTable(state) {
  const { at, case: id, of, ...filters } = state;
  if (JSON.stringify(filters) === drawnFilters) return; // opening a case leaves the table as it is
  drawnFilters = JSON.stringify(filters);
  if (search.value !== (state.q ?? "")) search.value = state.q ?? "";
  for (const select of choices) {
    choose(select, state[select.name]);
    select.parentElement.hidden = select.length === 1;
  }
  cellNote = state.expected ? `: expected ${state.expected}, got ${state.got}` : "";
  document.getElementById("clear").hidden = Object.keys(filters).length === 0;
  found = matches(state);
  body.replaceChildren();
  showMore();
}

for (const select of choices) {
  const values = new Set(rows.flatMap((row) => valuesOf(row, select)));
  for (const value of values) select.add(new Option(value, value));
  select.addEventListener("change", () => change({ [select.name]: select.value, at: "" }));
}
search.addEventListener("input", () => {
  change({ q: search.value, at: "" }, { amend: isTyping }); // so that Back undoes a search, not a letter
  isTyping = true;
});
search.addEventListener("blur", () => (isTyping = false));
addEventListener("popstate", () => (isTyping = false));
more.addEventListener("click", () => {
  const first = body.rows.length;
  showMore();
  body.rows[first].querySelector("a").focus();
});
painters.push(paintTable);
