"use strict";
// Search, filters and paging. It only shows and hides what the page holds, and writes no markup.
const STEP = 50;
const FEW_LINES = 5;
const filters = document.getElementById("filters");
const fields = [...filters.querySelectorAll("input, select")];
const byAgent = [...document.querySelectorAll("[data-agents]")];
const texts = new Map();
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const lists = [...document.querySelectorAll("[data-list]")].map((box) => {
  const [rows, rest] = box.querySelectorAll(".rows");
  if (rest) {
    rows.append(...rest.children);
    rest.parentElement.remove();
  }
  const [none, more] = ["p", "button"].map((name) => box.appendChild(document.createElement(name)));
  Object.assign(none, { className: "note none", textContent: "Nothing here matches the filters." });
  Object.assign(more, { className: "show-more", type: "button" });
  const first = Number(box.dataset.list);
  const list = { box, rows: [...rows.children], matching: [], none, more, first, shown: first, linked: new Set() };
  more.addEventListener("click", () => {
    const next = list.matching[list.shown];
    for (const row of list.matching.slice(list.shown, list.shown + STEP)) narrow(row, sought());
    list.shown += STEP;
    draw(list);
    next.tabIndex = -1;
    next.focus();
  });
  return list;
});

function has(element, words) {
  if (words.length && !texts.has(element)) texts.set(element, element.textContent.toLowerCase());
  return words.every((word) => texts.get(element).includes(word));
}

// The marks of code and bold are not in an instruction's row.
const sought = () => fields[0].value.toLowerCase().split(/[\s`*]+/).filter(Boolean);

// Of a file whose lines have the words, show those lines alone. If they are few, open it.
function narrow(row, words) {
  const hits = words.length ? [...row.querySelectorAll(".run li")].filter((line) => has(line, words)) : [];
  for (const line of row.querySelectorAll(".hit")) line.classList.remove("hit");
  for (const line of hits) Object.assign(line, { className: "hit", value: line.id.split("-")[1] });
  if (hits.length || row.classList.contains("narrowed")) {
    row.firstElementChild.open = hits.length > 0 && hits.length <= FEW_LINES;
  }
  row.classList.toggle("narrowed", hits.length > 0);
}

function matcher() {
  const [, path, agent, state] = fields.map((field) => field.value.trim().toLowerCase());
  const words = sought();
  const hasState = (pair) => pair.startsWith(agent && `${agent}:`) && pair.endsWith(state && `:${state}`);
  return (row) =>
    row.dataset.path.toLowerCase().includes(path) &&
    (!(agent || state) || row.dataset.states.split(" ").some(hasState)) &&
    has(row, words);
}

function draw(list) {
  const matching = new Set(list.matching);
  const shown = new Set([...list.matching.slice(0, list.shown), ...list.linked]);
  for (const row of list.rows) {
    row.hidden = !matching.has(row) && !shown.has(row);
    row.classList.toggle("beyond", !shown.has(row));
  }
  const left = list.matching.length - list.shown;
  list.none.hidden = shown.size > 0;
  list.more.hidden = left <= 0;
  list.more.textContent = left > STEP ? `Show ${STEP} more of ${left.toLocaleString("en")}` : `Show ${left} more`;
}

function filter() {
  const matches = matcher();
  for (const list of lists) {
    Object.assign(list, { matching: list.rows.filter(matches), shown: list.first, linked: new Set() });
    for (const row of list.box.querySelectorAll(".narrowed")) narrow(row, []);
    for (const row of list.matching.slice(0, list.shown)) narrow(row, sought());
    draw(list);
  }
  const agent = fields[2].value;
  for (const one of byAgent) one.hidden = agent !== "" && !one.dataset.agents.split(" ").includes(agent);
  const links = lists.flatMap(({ box, matching }) => {
    const section = box.closest("[data-noun]");
    if (!section) return [];
    const textContent = counted(matching.length, section.dataset.noun);
    return [Object.assign(document.createElement("a"), { href: `#${section.id}`, textContent }), " "];
  });
  const isFiltered = fields.some((field) => field.value);
  filters.querySelector("[role=status]").replaceChildren(...(isFiltered ? links : []));
}

// A link leads to its evidence even if the filters or the paging hide that.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  const row = target?.closest("[data-states]");
  if (!row) return null;
  const list = lists.find(({ box }) => box.contains(row));
  list.linked.add(row);
  narrow(row, []);
  draw(list);
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  return target;
}

filters.addEventListener("input", filter);
filters.querySelector("button").addEventListener("click", () => {
  for (const field of fields) field.value = "";
  filter();
});
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
addEventListener("hashchange", () => reveal(location.hash)?.scrollIntoView());
filters.hidden = false;
filter();
reveal(location.hash)?.scrollIntoView();
