"use strict";
const element = (id) => document.getElementById(id);
let entries = [];
let place = 0;
let finished = false;
let mayFinish = false;
// Keys act in order, so that a quick second one meets the next item.
let queue = Promise.resolve();
// The place, and the notes that the server has yet to confirm, outlive a reload.
const kept = JSON.parse(sessionStorage.getItem(location.pathname)) ?? { place: null, drafts: {} };
const keep = () => sessionStorage.setItem(location.pathname, JSON.stringify(kept));
const noteOf = (entry) => kept.drafts[entry.id] ?? entry.label?.note ?? "";
const unlabelled = () => entries.flatMap((entry, index) => (entry.label?.mark ? [] : [index]));

function say(text, failed = false) {
  element("status").textContent = text;
  element("status").classList.toggle("failed", failed);
}

function show(next) {
  place = kept.place = Math.max(0, Math.min(entries.length - 1, next));
  keep();
  const { item, label } = entries[place];
  const done = entries.length - unlabelled().length;
  for (const part of ["rule", "task", "facts", "work"]) element(part).textContent = item[part];
  element("note").value = noteOf(entries[place]);
  element("place").textContent = `Item ${place + 1} of ${entries.length}, ${done} labelled`;
  Object.assign(element("progress"), { max: entries.length, value: done });
  for (const button of document.querySelectorAll("[data-mark]")) {
    button.setAttribute("aria-pressed", button.dataset.mark === label?.mark);
  }
  scrollTo(0, 0);
}

async function call(path, body) {
  const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function save(entry, mark) {
  const label = { mark, note: noteOf(entry) };
  await call("label", { id: entry.id, ...label });
  entry.label = label;
  if (kept.drafts[entry.id] === label.note) delete kept.drafts[entry.id];
  keep();
}

async function saveNotes() {
  for (const entry of entries.filter((each) => each.id in kept.drafts)) {
    await save(entry, entry.label?.mark ?? null);
    if (!(entry.id in kept.drafts)) say("The note is saved.");
  }
}

async function mark(value) {
  await save(entries[place], value);
  await saveNotes();
  say(unlabelled().length ? "Saved." : "All are labelled and saved. Q finishes.");
  show(place + 1);
}

function showAgreement(rows) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const rate = (of) => `${percent(of.rate)} (${of.interval.map(percent).join(" to ")})`;
  for (const { with: other, agreement } of rows) {
    const row = element("agreement").insertRow();
    const weighted = agreement.weighted ? rate(agreement.weighted) : "the same";
    const kappa = agreement.kappa?.toFixed(2) ?? "undefined";
    for (const text of [other, `${agreement.agree} of ${agreement.n}`, rate(agreement), weighted, kappa]) {
      row.insertCell().textContent = text;
    }
  }
  const labelled = `You labelled ${entries.length - unlabelled().length} of ${entries.length} items.`;
  element("summary").textContent = rows.length ? labelled : `${labelled} There is no pass or fail to compare.`;
  element("agreement").parentElement.hidden = !rows.length;
  for (const part of document.querySelectorAll("#item, #place, button, input")) part.hidden = true;
  element("end").hidden = false;
}

async function finish() {
  await saveNotes();
  const left = unlabelled();
  if (left.length && !mayFinish) {
    mayFinish = true;
    show(left[0]);
    const which = left.length === 1 ? "1 item has" : `${left.length} items have`;
    const numbers = left.slice(0, 20).map((index) => index + 1).join(", ");
    return say(`${which} no label: ${numbers}${left.length > 20 ? ", …" : ""}. Q again finishes anyway.`, true);
  }
  showAgreement(await (await call("finish", {})).json());
  finished = true;
  say("Finished. You can close this page.");
}

const actions = new Map([
  ["p", () => mark("pass")],
  ["f", () => mark("fail")],
  ["u", () => mark("unsure")],
  ["arrowleft", () => show(place - 1)],
  ["arrowright", () => show(place + 1)],
  ["q", finish],
]);

function act(action, failure = "Not saved") {
  queue = queue
    .then(() => {
      mayFinish &&= action === finish;
      return finished || action();
    })
    .catch((error) => say(`${failure}: ${error.message}`, true));
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target === element("note")) {
    if (key === "enter" || key === "escape") element("note").blur();
  } else if ((actions.has(key) || key === "n") && !(event.ctrlKey || event.metaKey || event.altKey || event.repeat)) {
    event.preventDefault();
    // The letters that follow N are the note, even while an earlier one is still being saved.
    if (key === "n") element("note").focus();
    else act(actions.get(key));
  }
});
for (const button of document.querySelectorAll("[data-key]")) {
  button.addEventListener("click", (event) => {
    // The second click of a double click would land on an item that nobody has seen.
    if (event.detail < 2 || button.dataset.key.startsWith("arrow")) act(actions.get(button.dataset.key));
    // A button that kept the focus would take Space or Enter for another label.
    if (event.detail) button.blur();
  });
}
element("note").addEventListener("input", () => {
  kept.drafts[entries[place].id] = element("note").value;
  keep();
  say("Saving the note…");
  act(saveNotes);
});
addEventListener("beforeunload", (event) => {
  if (Object.keys(kept.drafts).length) event.preventDefault();
});
act(async () => {
  const loaded = await (await call("items")).json();
  entries = loaded.entries;
  element("by").textContent = `Labels of ${loaded.by}`;
  show(kept.place ?? unlabelled()[0] ?? 0);
  await saveNotes();
}, "Not loaded");
