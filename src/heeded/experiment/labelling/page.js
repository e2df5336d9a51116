"use strict";
const element = (id) => document.getElementById(id);
let entries = [];
let place = 0;
let finished = false;
// Keys act in order, so that a quick second one meets the next item.
let queue = Promise.resolve();

function say(text, failed = false) {
  element("status").textContent = text;
  element("status").classList.toggle("failed", failed);
}

function show(next) {
  place = Math.max(0, Math.min(entries.length - 1, next));
  const { item, label } = entries[place];
  const done = entries.filter((entry) => entry.label).length;
  for (const part of ["rule", "task", "facts", "work"]) element(part).textContent = item[part];
  element("note").value = label?.note ?? "";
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

async function save(entry, label) {
  await call("label", { id: entry.id, ...label });
  entry.label = label;
  say(entries.every((each) => each.label) ? "All are labelled and saved. Q finishes." : "Saved.");
}

async function mark(value) {
  await save(entries[place], { mark: value, note: element("note").value });
  show(place + 1);
}

async function finish() {
  await call("finish", {});
  finished = true;
  for (const control of document.querySelectorAll("button, input")) control.disabled = true;
  say("Finished. The results are in the terminal.");
}

const actions = new Map([
  ["p", () => mark("pass")],
  ["f", () => mark("fail")],
  ["u", () => mark("unsure")],
  ["arrowleft", () => show(place - 1)],
  ["arrowright", () => show(place + 1)],
  ["n", () => element("note").focus()],
  ["q", finish],
]);

function act(action, failure = "Not saved") {
  queue = queue.then(() => finished || action()).catch((error) => say(`${failure}: ${error.message}`, true));
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target === element("note")) {
    if (key === "enter" || key === "escape") element("note").blur();
  } else if (actions.has(key) && !(event.ctrlKey || event.metaKey || event.altKey || event.repeat)) {
    event.preventDefault();
    act(actions.get(key));
  }
});
for (const button of document.querySelectorAll("[data-key]")) {
  button.addEventListener("click", () => act(actions.get(button.dataset.key)));
}
element("note").addEventListener("change", () => {
  const [entry, note] = [entries[place], element("note").value];
  act(() => entry.label && save(entry, { mark: entry.label.mark, note }));
});
act(async () => {
  entries = await (await call("items")).json();
  show(entries.findIndex((entry) => !entry.label));
}, "Not loaded");
