// Shows the case that the address names: for one model, or else for each that has it.
const dialog = document.querySelector("dialog");

function addLines(parent, lines) {
  for (const [label, text] of lines) {
    const line = add(parent, "p");
    line.dataset.kind = label;
    add(line, "span", label, "label");
    add(line, "span", text);
  }
}

// Adds a status or an outcome, with what it means.
function addTerm(parent, term, tone) {
  add(parent, "strong", term, tone);
  if (data.meanings[term]) add(parent, "small", data.meanings[term]);
}

function addTranscript(parent, [side, outcome, share, lines]) {
  const article = add(parent, "article");
  const title = add(article, "h4", [side, share].filter(Boolean).join(", "));
  if (title.textContent) title.append(": ");
  addTerm(title, outcome, TONES[outcome] ?? "bad");
  addLines(article, lines);
}

function addResult(parent, row) {
  const result = add(parent, "section");
  const title = add(result, "h3", `${row.model} ${modelNames.get(row.model) ?? ""}`.trim() + ": ");
  addTerm(title, row.status, TONES[row.status]);
  if (row.marks.length) add(title, "small", `(${row.marks.join(", ")})`);
  if (row.tags.length) addLines(result, [["tags", row.tags.join(", ")]]);
  addLines(result, row.facts);
  const sides = add(result, "div", "", "sides");
  for (const transcript of row.transcripts) addTranscript(sides, transcript);
}

function paintCase({ case: id, of: model }) {
  if (!id) return dialog.close();
  const results = dialog.querySelector(".results");
  results.replaceChildren();
  dialog.querySelector("h2").textContent = id;
  for (const row of rows) {
    if (row.id === id && (!model || row.model === model)) addResult(results, row);
  }
  if (!results.firstChild) add(results, "p", "This page has no such case.");
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function closeCase() {
  change({ case: "", of: "" });
}

dialog.querySelector("button").addEventListener("click", closeCase);
dialog.addEventListener("cancel", closeCase); // the Escape key
dialog.addEventListener("click", (event) => event.target === dialog && closeCase()); // beside it
painters.push(paintCase);
