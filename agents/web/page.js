"use strict";
// The server keeps nothing. The case lives in this tab's session storage, and is sent whole at every step.
// All text from the model or the user enters the page as text nodes, never as markup.

const MOST_RADIOS = 6;
const MOST_CLASSES = 6;
const STORAGE_KEY = `acqenv ${location.pathname}`;

let model, features; // from GET model
let state; // {fingerprint, start: {known, have, budget} or null, steps: [{test, price, values or null, typed}], typed}
let reply = null; // the server's answer to `state`; null before the start
let readers = []; // for each field of the form: its part of the case, its name, and how to read it
let isBusy = false;

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en", Math.abs(value) >= 100 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 4 });
const percent = (share) => (share > 0.995 ? "over 99%" : share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`);
const newCase = () => ({ fingerprint: model.fingerprint, start: null, steps: [], typed: {} });

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function notify(texts) {
  byId("notices").replaceChildren(...texts.map((text) => element("p", {}, text)));
}

// Talking to the server

async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body && post).catch(() => {
    throw new Error("The server does not answer. Nothing is lost: try again.");
  });
  if (response.ok) return response.json();
  const mistake = response.status === 422 ? (await response.json()).detail[0] : null;
  throw Object.assign(new Error(mistake?.msg ?? `The server answered with the error ${response.status}.`), mistake);
}

function bodyOf({ start, steps }) {
  const gathered = [start.known, ...steps.map((step) => step.values ?? {})].flatMap(Object.entries);
  const skip = steps.filter((step) => !step.values).map((step) => step.test);
  return { known: Object.fromEntries(gathered), have: start.have, skip, budget: start.budget };
}

// The case moves on only once the server has accepted it.
async function moveTo(next) {
  if (isBusy) return;
  isBusy = true;
  try {
    reply = next.start && (await call("step", bodyOf(next)));
    state = next;
    draw();
    keep();
  } catch (error) {
    const [, part, name] = error.loc ?? [];
    complain(error.message, readers.find((one) => one.part === part && (name === undefined || one.name === name)));
  } finally {
    isBusy = false;
  }
}

function keep() {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
}

function complain(message, reader) {
  if (byId("form").hidden) return notify([message]);
  byId("error").textContent = message;
  for (const { input } of readers) input.setAttribute("aria-invalid", input === reader?.input);
  reader?.input.closest("details")?.setAttribute("open", "");
  reader?.input.focus();
}

// Fields

// `none` is what the choice of no value is called, if there is one. A field reads as undefined while it is blank.
function field(part, feature, none) {
  const id = `${part}-${model.features.indexOf(feature)}`;
  const choices = feature.categories && [...feature.categories, ...(none ? [null] : [])];
  const labelOf = (choice) => String(choice ?? none);
  const name = element("label", { className: "name", htmlFor: id }, feature.name, feature.unit ? ` (${feature.unit})` : "");
  const choice = (input, text) => element("label", { className: "choice" }, input, text);
  const chosen = () => choices[byId("form").elements[id].value];

  if (choices && choices.length > 1 && choices.length <= MOST_RADIOS) {
    const radios = choices.map((_, value) => element("input", { type: "radio", name: id, value }));
    readers.push({ part, name: feature.name, input: radios[0], read: chosen });
    const legend = element("legend", { className: "name" }, feature.name);
    return element("fieldset", { className: "field" }, legend, ...radios.map((radio, i) => choice(radio, labelOf(choices[i]))));
  }
  if (choices) {
    const options = choices.map((one, value) => element("option", { value }, labelOf(one)));
    const select = element("select", { id, name: id }, element("option", { value: "" }, "Choose"), ...options);
    readers.push({ part, name: feature.name, input: select, read: chosen });
    return element("div", { className: "field" }, name, select);
  }
  // Text, because the server reads it as it read the training table: with its units and its decimal mark.
  const input = element("input", { type: "text", id, name: id, inputMode: feature.low >= 0 && feature.low !== null ? "decimal" : "text" });
  const box = none && part === "known" && state.start && element("input", { type: "checkbox", name: `${id}-none` });
  const scale = feature.unit === "%" ? 100 : 1;
  const read = () => (box?.checked ? null : input.value.trim().replace(/\d$/, feature.unit === "%" ? "$&%" : "$&") || undefined);
  readers.push({ part, name: feature.name, input, read });
  const range = feature.low === null ? "" : `The training rows ran from ${number(scale * feature.low)} to ${number(scale * feature.high)}.`;
  input.setAttribute("aria-describedby", `${id}-range`);
  const note = element("p", { className: "note", id: `${id}-range` }, range);
  return element("div", { className: "field" }, name, input, note, box ? choice(box, none) : "");
}

function startFields() {
  const budget = element("input", { type: "text", id: "budget", name: "budget", inputMode: "decimal" });
  budget.placeholder = model.budget === null ? "no cap" : number(model.budget);
  const [known, sold] = [true, false].map((kind) => model.features.filter((one) => one.known === kind));
  const fields = known.map((one) => field("known", one, "not known"));
  readers.push({ part: "budget", name: "budget", input: budget, read: () => budget.value.trim() || undefined });
  const label = element("label", { className: "name", htmlFor: "budget" }, "The most to spend");
  return [
    ...fields,
    element("details", {}, element("summary", {}, "Results already in hand"), ...sold.map((one) => field("have", one, "not in hand"))),
    element("details", {}, element("summary", {}, "Budget"), element("div", { className: "field" }, label, budget)),
  ];
}

function gathered(part) {
  const pairs = readers.filter((one) => one.part === part).map((one) => [one.name, one.read()]);
  return Object.fromEntries(pairs.filter(([, value]) => value !== undefined && (state.start || value !== null)));
}

function restoreTyped() {
  for (const input of byId("fields").querySelectorAll("input, select")) {
    const typed = state.typed[input.name];
    if (input.type === "radio" || input.type === "checkbox") input.checked = typed === input.value;
    else input.value = typed ?? "";
    if (typed) input.closest("details")?.setAttribute("open", "");
  }
}

// Drawing

function why(request) {
  const test = model.tests.find((one) => one.name === request.test);
  const fee = request.price > test.price ? `, with the shared fee for ${test.fee_group}` : "";
  const sentences = [`Price ${number(request.price)}${fee}.`];
  if (request.preference !== null && request.runner_up === null) sentences.push("It is the only option left.");
  if (request.runner_up !== null) {
    const other = request.runner_up === "STOP" ? "stopping now" : request.runner_up;
    sentences.push(`The model's preference for it is ${percent(request.preference)}; next comes ${other}, with ${percent(request.runner_up_preference)}.`);
  }
  if (test.opens.length) sentences.push(`It may open the way to ${test.opens.join(", ")}.`);
  return sentences.join(" ");
}

function drawForm() {
  const request = reply?.request;
  readers = [];
  byId("form").hidden = Boolean(reply?.done);
  byId("error").textContent = "";
  byId("heading").textContent = request ? `Next: ${request.test}` : "Start a case";
  byId("about").textContent = request ? why(request) : "Give what is known now. Any field may stay empty.";
  byId("go").textContent = request ? "Next" : "Start";
  for (const id of ["no-result", "skip", "hint"]) byId(id).hidden = !request;
  const none = request?.features.length > 1 ? "no result" : null;
  const fields = reply ? (request?.features ?? []).map((name) => field("known", features.get(name), none)) : startFields();
  byId("fields").replaceChildren(...fields);
  restoreTyped();
}

function drawBelief() {
  const shown = model.target.classes ? String(reply.prediction) : number(reply.prediction);
  const interval = reply.interval ? ` (${reply.interval.map(number).join(" to ")})` : "";
  byId("belief-heading").textContent = reply.done ? "Answer" : "So far";
  byId("answer").textContent = `${model.target.name}: ${shown}${interval}`;
  byId("reason").textContent = reply.reason ? `That is not the likeliest class, but ${reply.reason}.` : "";
  const chances = Object.entries(reply.probabilities ?? {}).sort((a, b) => b[1] - a[1]);
  const row = ([label, value]) =>
    element("tr", {}, element("th", { scope: "row" }, label), element("td", {}, element("progress", { value, ariaHidden: "true" })),
      element("td", { className: "number" }, percent(value)));
  byId("chances").replaceChildren(...chances.slice(0, MOST_CLASSES).map(row));
  const budget = state.start.budget ?? model.budget;
  byId("bill").textContent = `Spent: ${number(reply.spent)}${budget === null ? "" : ` of at most ${number(budget)}`}`;
}

function drawSummary() {
  const results = (title, values) =>
    Object.entries(values).map(([name, value]) => `${name === title ? "" : `${name}: `}${value ?? "no result"}`).join("\n");
  const lines = [["Known at the start", state.start.known], ["Already in hand", state.start.have]]
    .filter(([, values]) => Object.keys(values).length)
    .map(([title, values]) => [title, results(title, values), 0]);
  for (const { test, values, price } of state.steps) lines.push([test, values ? results(test, values) : "cannot be had", values ? price : 0]);
  lines.push(["Total", "", reply.spent]);
  const row = ([test, result, price]) =>
    element("tr", {}, element("th", { scope: "row" }, test), element("td", {}, result), element("td", { className: "number" }, number(price)));
  byId("steps").replaceChildren(...lines.map(row));
  const status = reply.done ? "" : "The case is not finished. ";
  const promise = reply.caveat ?? model.promise;
  byId("footer").textContent = `${status}${promise ?? ""} Model ${model.fingerprint}, ${new Date().toLocaleString()}.`;
}

function draw() {
  for (const id of ["belief", "summary", "back", "print", "restart"]) byId(id).hidden = !reply;
  notify(reply?.warnings ?? []);
  drawForm();
  if (reply) drawBelief(), drawSummary();
  readers[0]?.input.setAttribute("aria-describedby", `heading about ${readers[0].input.id}-range`);
  (reply?.done ? byId("belief-heading") : reply ? readers[0].input : byId("heading")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

// What the user can do

function answer(values) {
  const { test, price } = reply.request;
  moveTo({ ...state, steps: [...state.steps, { test, price, values, typed: state.typed }], typed: {} });
}

function submit(event) {
  event.preventDefault();
  if (reply) {
    const blank = readers.find((one) => one.read() === undefined);
    return blank ? complain(`Give a value for ${blank.name}, or say that there is no result.`, blank) : answer(gathered("known"));
  }
  const text = gathered("budget").budget;
  if (text && !/^\d+([.,]\d{1,2})?$|^\d*\.\d+$/.test(text)) {
    return complain("The budget must be a plain number, such as 50.", readers.find((one) => one.part === "budget"));
  }
  const start = { known: gathered("known"), have: gathered("have"), budget: text ? Number(text.replace(",", ".")) : null };
  moveTo({ ...state, start: { ...start, typed: state.typed }, typed: {} });
}

function goBack() {
  const last = state.steps.at(-1);
  moveTo(last ? { ...state, steps: state.steps.slice(0, -1), typed: last.typed } : { ...newCase(), typed: state.start.typed });
}

// After the server has been given another model, a case's results carry over as results in hand.
function carriedOver(stored) {
  const { known, have } = stored.start ? bodyOf(stored) : {};
  const typed = {};
  for (const [name, value] of Object.entries({ ...known, ...have })) {
    const feature = features.get(name);
    if (!feature || value === null) continue;
    typed[`${feature.known ? "known" : "have"}-${model.features.indexOf(feature)}`] = String(feature.categories?.indexOf(value) ?? value);
  }
  return { ...newCase(), typed };
}

async function begin() {
  model = await call("model");
  features = new Map(model.features.map((one) => [one.name, one]));
  document.title = byId("title").textContent = `Predicting ${model.target.name}`;
  byId("form").onsubmit = submit;
  byId("form").oninput = () => ((state.typed = Object.fromEntries(new FormData(byId("form")))), keep());
  byId("no-result").onclick = () => answer(Object.fromEntries(reply.request.features.map((name) => [name, null])));
  byId("skip").onclick = () => answer(null);
  byId("back").onclick = goBack;
  byId("print").onclick = () => print();
  byId("restart").onclick = () => confirm("Discard this case, and start a new one?") && moveTo(newCase());

  const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? newCase();
  const isSame = stored.fingerprint === model.fingerprint;
  await moveTo(isSame ? stored : carriedOver(stored));
  if (!isSame && stored.start) notify(["The model or its prices have changed. The results so far are filled in below: check them, and start again."]);
}

begin().catch((error) => notify([error.message]));
