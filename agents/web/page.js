"use strict";
// The server keeps nothing. The case lives in this tab's session storage, and is sent whole at every step.
// All text from the model or the user enters the page as text nodes, never as markup.

const MOST_RADIOS = 6;
const MOST_CLASSES = 6;
const PATIENCE_MS = { waiting: 300, retry: 2000, most: 15000 };
const START = -1;
const STORAGE_KEY = `acqenv ${location.pathname}`;

let model, features, tests; // from GET model
// start: {known, have, budget}, or null before it. steps: [{test, price, values or null if refused, isFixed}].
// earlier: such steps that this model has no test for. at: the step on show, from START to steps.length.
// drafts: by form, what has been typed and not yet sent.
let state;
let reply = null; // the server's answer to `state`
let fields = []; // of the form on show
let flight = null; // the AbortController of the call that is under way
let hasMoved = false; // since the last single click

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en", Math.abs(value) >= 100 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 4 });
const percent = (share) => (share > 0.995 ? "over 99%" : share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`);
const sum = (steps) => steps.reduce((total, step) => total + step.price, 0);
const newCase = () => ({ fingerprint: model.fingerprint, start: null, steps: [], earlier: [], at: START, drafts: {} });
const keep = () => sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
const testOnShow = () => (state.at === START ? null : (state.steps[state.at]?.test ?? reply.request?.test));
const draftKey = () => (state.at === START ? "start" : `test ${testOnShow()}`);

function money(amount) {
  const digits = amount.toLocaleString("en", { minimumFractionDigits: model.decimals, maximumFractionDigits: model.decimals });
  return model.currency.length > 1 ? `${digits}\u00a0${model.currency}` : model.currency + digits;
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function notify(...texts) {
  byId("notices").replaceChildren(...texts.map((text) => element("p", {}, text)));
}

// Talking to the server

async function call(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { ...post, signal: flight.signal });
  if (response.ok) return response.json();
  throw Object.assign(new Error(), { status: response.status, mistakes: response.status === 422 && (await response.json()).detail });
}

// The form is locked while the server is asked, so that no edit is made in vain. `work` may be tried again.
async function attempt(work) {
  flight?.abort();
  const own = (flight = new AbortController());
  const tell = (text, canRetry) => {
    byId("waiting").textContent = text;
    byId("busy").hidden = !text;
    byId("retry").hidden = !canRetry;
  };
  const lock = (isLocked) => (byId("form").inert = byId("form").ariaBusy = isLocked || null);
  const timers = [
    setTimeout(tell, PATIENCE_MS.waiting, "Waiting for the server."),
    setTimeout(tell, PATIENCE_MS.retry, "Still waiting for the server.", true),
    setTimeout(() => own.abort(), PATIENCE_MS.most),
  ];
  byId("retry").onclick = () => attempt(work);
  lock(true);
  let show, failure = "";
  try {
    show = await work();
  } catch (error) {
    failure = `${error.status ? `The server gave the error ${error.status}` : "The server does not answer"}. Nothing is lost.`;
  }
  timers.forEach(clearTimeout);
  if (flight !== own) return;
  flight = null;
  lock(false);
  tell(failure, true);
  show?.();
}

function bodyOf({ start, steps, earlier, fingerprint }, check) {
  const gathered = [start.known, ...steps.map((step) => step.values ?? {})].flatMap(Object.entries);
  const cap = start.budget ?? model.budget;
  return {
    known: Object.fromEntries(gathered),
    have: start.have,
    skip: steps.filter((step) => !step.values).map((step) => step.test),
    done: steps.map((step) => ({ test: step.test, paid: step.isFixed ? step.price : null })),
    budget: cap === null ? null : Math.max(cap - sum(earlier), 0),
    check,
    fingerprint,
  };
}

// The case moves on only if neither the server nor the page, in `slips`, finds a mistake. This returns what is to be shown.
async function send(next, check = [], slips = []) {
  try {
    const answer = next.start && (await call("step", bodyOf(next, check)));
    if (slips.length) return () => complain(slips);
    return () => {
      reply = answer;
      state = { ...next, steps: next.steps.map((step, i) => ({ ...step, price: answer.paid[i] })), cap: next.start?.budget ?? model.budget };
      draw();
    };
  } catch (error) {
    if (error.status === 409) return resume(reply ? (slips.length ? state : next) : { ...state, drafts: { start: readForm() } });
    if (!error.mistakes) throw error;
    return () => complain([...slips, ...error.mistakes.map(({ loc: [, part, name], msg, type }) => ({ part, name, msg, type }))]);
  }
}

const moveTo = (...move) => flight || attempt(() => send(...move));

// Get the model, and go on with a case that may have been begun with another.
async function resume(stored) {
  model = await call("model");
  [features, tests] = [model.features, model.tests].map((list) => new Map(list.map((one) => [one.name, one])));
  document.title = byId("title").textContent = `Predicting ${model.target.name}`;
  const isOther = stored && stored.fingerprint !== model.fingerprint;
  const show = await send(isOther ? carriedOver(stored) : (stored ?? newCase()));
  return () => {
    show();
    if (isOther && stored.start) notify("The model or its prices have changed. The results, refusals and spending so far are kept, and the new prices apply from here on.");
  };
}

// What was paid stays as it was. Results of tests that the new model does not sell count as results in hand.
function carriedOver(old) {
  const fresh = { ...newCase(), drafts: old.drafts ?? {} };
  if (!old.start) return fresh;
  const isUsable = ([name, value]) => features.has(name) && (value === null || (features.get(name).categories?.includes(value) ?? true));
  const fits = ({ test, values }) =>
    tests.has(test) && Object.entries(values ?? {}).every((pair) => isUsable(pair) && tests.get(test).features.includes(pair[0]));
  const steps = old.steps.filter(fits).map((step) => ({ ...step, isFixed: Boolean(step.values) }));
  const earlier = [...(old.earlier ?? []), ...old.steps.filter((step) => !fits(step))];
  const loose = [old.start.known, old.start.have, ...earlier.map((step) => step.values ?? {})].flatMap(Object.entries).filter(isUsable);
  const [known, have] = [true, false].map((kind) => Object.fromEntries(loose.filter(([name]) => features.get(name).known === kind)));
  return { ...fresh, start: { known, have, budget: old.cap ?? old.start.budget }, steps, earlier, at: steps.length };
}

// Fields

// `none` is what the choice of no value is called, if there is one. A field reads as undefined while it is blank.
function field(part, feature, none) {
  const id = `${part}-${model.features.indexOf(feature)}`;
  const choices = feature.categories && [...feature.categories, ...(none ? [null] : [])];
  const labelOf = (one) => String(one ?? none);
  const choice = (input, text) => element("label", { className: "choice" }, input, text);
  const name = element("label", { className: "name", htmlFor: id }, feature.name, feature.unit ? ` (${feature.unit})` : "");
  const problem = element("p", { className: "problem", id: `${id}-problem` });
  const sure = element("input", { type: "checkbox", id: `${id}-sure` });
  const own = { part, name: feature.name, problem, sure, confirmation: Object.assign(choice(sure, "Yes, this value is right"), { hidden: true }) };
  fields.push(own);

  if (choices && choices.length > 1 && choices.length <= MOST_RADIOS) {
    const radios = choices.map((_, value) => element("input", { type: "radio", name: id, value }));
    own.input = radios[0];
    own.read = () => choices[radios.findIndex((radio) => radio.checked)];
    own.write = (value) => radios.forEach((radio, i) => (radio.checked = choices[i] === value));
    const legend = element("legend", { className: "name" }, feature.name);
    return element("fieldset", { className: "field" }, legend, ...radios.map((radio, i) => choice(radio, labelOf(choices[i]))), problem);
  }
  if (choices) {
    const options = choices.map((one, value) => element("option", { value }, labelOf(one)));
    own.input = element("select", { id, name: id }, element("option", { value: "" }, "Choose"), ...options);
    own.read = () => choices[own.input.selectedIndex - 1];
    own.write = (value) => (own.input.selectedIndex = choices.indexOf(value) + 1);
    return element("div", { className: "field" }, name, own.input, problem);
  }
  // Text, because the server reads it as it read the training table: with its units and its decimal mark.
  const isPlain = feature.low !== null && feature.low >= 0 && !feature.is_date && !feature.unit?.includes(":");
  const input = (own.input = element("input", { type: "text", id, name: id, inputMode: isPlain ? "decimal" : "text" }));
  const box = element("input", { type: "checkbox", name: `${id}-none` });
  const hasBox = none && state.at !== START;
  own.read = () => (box.checked ? null : input.value.trim().replace(/\d$/, feature.unit === "%" ? "$&%" : "$&") || undefined);
  own.write = (value) => ((input.value = value ?? ""), (box.checked = Boolean(hasBox) && value === null));
  input.oninput = () => (box.checked = sure.checked = false);
  box.oninput = () => box.checked && (input.value = "");
  const hint = element("p", { className: "note", id: `${id}-hint` }, feature.usual);
  return element("div", { className: "field" }, name, input, problem, own.confirmation, hint, hasBox ? choice(box, none) : "");
}

function startFields() {
  const [known, sold] = [true, false].map((kind) => model.features.filter((one) => one.known === kind));
  const bought = state.steps.flatMap((step) => Object.keys(step.values ?? {}));
  const nodes = known.map((one) => field("known", one, "not known"));
  const inHand = sold.filter((one) => !bought.includes(one.name)).map((one) => field("have", one, "not in hand"));
  const budget = field("budget", { name: "The most to spend", unit: model.currency, low: 0, usual: "" });
  const { input } = fields.at(-1);
  input.id = budget.firstChild.htmlFor = "budget";
  input.placeholder = model.budget === null ? "no cap" : money(model.budget);
  const folded = (title, ...children) => element("details", {}, element("summary", {}, title), ...children);
  return [...nodes, folded("Results already in hand", ...inHand), folded("Budget", budget)];
}

// {part: {name: value}}, without the blank fields.
function readForm() {
  const valuesOf = (part) => fields.filter((one) => one.part === part && one.read() !== undefined).map((one) => [one.name, one.read()]);
  return Object.fromEntries(["known", "have", "budget"].map((part) => [part, Object.fromEntries(valuesOf(part))]));
}

// What the case already has for the form on show.
function accepted() {
  if (state.at !== START) return { known: state.steps[state.at]?.values ?? {} };
  return { ...state.start, budget: { "The most to spend": state.start?.budget?.toString() } };
}

const valueIn = (form, { part, name }) => (Object.hasOwn(form[part] ?? {}, name) ? form[part][name] : undefined);

function complain(mistakes) {
  const wrong = new Map(mistakes.map((one) => [fields.find(({ part, name }) => part === one.part && name === one.name), one]));
  for (const one of fields) {
    one.problem.textContent = wrong.get(one)?.msg ?? "";
    one.input.ariaInvalid = wrong.has(one);
    one.confirmation.hidden = wrong.get(one)?.type !== "doubt" && !one.sure.checked;
    if (wrong.has(one)) one.input.closest("details")?.setAttribute("open", "");
  }
  const shown = fields.filter((one) => wrong.has(one));
  byId("error").textContent = shown.length > 1 ? `Check ${shown.map((one) => one.name).join(", ")}.` : "";
  if (wrong.has(undefined)) notify(wrong.get(undefined).msg), (byId("restart").hidden = false);
  shown[0]?.input.focus({ preventScroll: true });
  (shown[0]?.input.closest(".field") ?? byId("notices")).scrollIntoView({ block: "center" });
}

// Drawing

function about(request) {
  const test = tests.get(request.test);
  const sentences = [`Price ${money(request.price)}${request.price > test.price ? `, with the shared fee for ${test.fee_group}` : ""}.`];
  sentences.push(request.why);
  if (request.preference !== null && request.runner_up === null) sentences.push("It is the only option left.");
  if (request.runner_up !== null) sentences.push(`The next best step would be ${request.runner_up === "STOP" ? "to stop now" : request.runner_up}.`);
  const others = (reply.round ?? []).slice(1).map((one) => one.test);
  if (others.length) sentences.unshift(`Order it together with ${others.join(", ")}, and enter the results one by one.`);
  if (test.opens.length) sentences.push(`It may open the way to ${test.opens.join(", ")}.`);
  return sentences.join(" ");
}

function drawForm() {
  const [test, past] = [testOnShow(), state.steps[state.at]];
  const later = state.steps.length > state.at + 1 ? " The later results are kept." : "";
  const say = (id, text) => (byId(id).textContent = text);
  byId("form").hidden = test === undefined;
  say("error", "");
  say("heading", past ? `Step ${state.at + 1}: ${test}` : test ? `Next: ${test}` : "Start a case");
  say("about", past ? `${past.values ? `Done, for ${money(past.price)}.` : "It could not be had."}${later}`
    : test ? about(reply.request) : `Give what is known now. ${model.stakes === null ? "Any field" : `Any field but ${model.stakes}`} may stay empty.${later}`);
  say("go", state.start ? "Next" : "Start");
  for (const id of ["no-result", "skip", "hint"]) byId(id).hidden = !test;
  byId("remove").hidden = !past;
  const names = past ? Object.keys(past.values ?? {}) : (reply?.request?.features ?? []);
  const asked = past && !names.length ? tests.get(test).features : names;
  const none = asked.length > 1 || past ? "no result" : null;
  fields = [];
  byId("fields").replaceChildren(...(state.at === START ? startFields() : asked.map((name) => field("known", features.get(name), none))));
  for (const one of fields) {
    one.write(valueIn(state.drafts[draftKey()] ?? accepted(), one));
    one.input.setAttribute("aria-describedby", `${one === fields[0] ? "heading about " : ""}${one.problem.id} ${one.input.id}-hint`);
    if (one.read() !== undefined && one.read() !== null) one.input.closest("details")?.setAttribute("open", "");
  }
}

function drawBelief() {
  const { unit, classes, name } = model.target;
  const amount = (value) => (unit === "%" ? `${number(100 * value)}%` : `${number(value)}${unit ? `\u00a0${unit.includes(":") ? "s" : unit}` : ""}`);
  const promised = reply.guaranteed && reply.done ? ` Such a range holds the truth for ${number(100 * model.coverage)}% of cases.` : "";
  byId("belief-heading").textContent = reply.done ? "Answer" : "So far";
  byId("answer").textContent = `${reply.referred ? "Refer to a person. Leaning to " : ""}${name}: ${classes ? reply.prediction : amount(reply.prediction)}`;
  byId("interval").textContent = reply.interval ? `Likely range: ${reply.interval.map(amount).join(" to ")}.${promised}` : "";
  byId("reason").textContent = reply.reason ? `${reply.referred ? "That is because" : "That is not the likeliest answer, but"} ${reply.reason}.` : "";
  const chances = Object.entries(reply.probabilities ?? {}).sort((a, b) => b[1] - a[1]);
  const row = ([label, value]) =>
    element("tr", {}, element("th", { scope: "row" }, label), element("td", {}, element("progress", { value, ariaHidden: "true" })),
      element("td", { className: "number" }, percent(value)));
  byId("chances").replaceChildren(...chances.slice(0, MOST_CLASSES).map(row));
  const before = classes ? `the chance of ${reply.prediction} was ${percent(reply.prior)}` : `the answer was ${amount(reply.prior)}`;
  byId("prior").textContent = reply.reasons.length ? `Before anything was known, ${before}. Then:` : "";
  byId("reasons").replaceChildren(...reply.reasons.map((one) => element("li", {}, `${one.text}.`)));
  byId("bill").textContent = `Spent: ${money(reply.spent + sum(state.earlier))}${state.cap === null ? "" : ` of at most ${money(state.cap)}`}`;
}

function drawSummary() {
  const used = (name, typed) => (typed === null ? "no result" : (reply.values[name] ?? typed));
  const results = (title, values) => Object.entries(values).map(([name, typed]) => `${name === title ? "" : `${name}: `}${used(name, typed)}`).join("\n");
  const lines = [["Known at the start", state.start.known], ["Already in hand", state.start.have]]
    .filter(([, values]) => Object.keys(values).length)
    .map(([title, values]) => [title, results(title, values), 0]);
  for (const { test, values, price } of [...state.earlier, ...state.steps]) lines.push([test, values ? results(test, values) : "cannot be had", price]);
  lines.push(["Total", "", reply.spent + sum(state.earlier)]);
  const row = ([test, result, price]) =>
    element("tr", {}, element("th", { scope: "row" }, test), element("td", {}, result), element("td", { className: "number" }, money(price)));
  byId("steps").replaceChildren(...lines.map(row));
  const status = reply.done ? "" : "The case is not finished. ";
  byId("footer").textContent = `${status}${reply.caveat ?? model.promise ?? ""} Model ${model.fingerprint}, ${new Date().toLocaleString()}.`;
}

function draw() {
  hasMoved = true;
  keep();
  notify();
  for (const id of ["belief", "summary", "print", "restart"]) byId(id).hidden = !reply;
  byId("back").hidden = state.at === START;
  drawForm();
  if (reply) drawBelief(), drawSummary();
  (byId("form").hidden ? byId("belief-heading") : state.at === START ? byId("heading") : fields[0].input).focus({ preventScroll: true });
  scrollTo(0, 0);
  // The browser's history has an entry for each step, so its Back goes back one.
  const shown = history.state?.at;
  if (shown === undefined) history.replaceState({ at: START }, "");
  if (shown > state.at) history.go(state.at - shown);
  for (let at = (shown ?? START) + 1; at <= state.at; at++) history.pushState({ at }, "");
}

// What the user can do

function view(at) {
  if (flight || !state) return;
  state.at = state.start ? Math.min(at, state.steps.length) : START;
  draw();
}

// A change to an earlier step leaves the later ones as they are, and leads back to the end of the case.
function change(changes, ...checks) {
  const next = { ...state, ...changes, drafts: { ...state.drafts, [draftKey()]: undefined } };
  moveTo({ ...next, at: next.steps.length }, ...checks);
}

function answer(values, ...checks) {
  const past = state.steps[state.at];
  const step = { test: testOnShow(), price: past?.price ?? reply.request.price, values, isFixed: Boolean(values && past?.isFixed) };
  change({ steps: state.steps.toSpliced(state.at, 1, step) }, ...checks);
}

function submit(event) {
  event.preventDefault();
  const form = readForm();
  const check = fields.filter((one) => !one.sure.checked && one.read() !== valueIn(accepted(), one)).map((one) => one.name);
  if (state.at !== START) {
    const blanks = fields.filter((one) => one.read() === undefined);
    if (blanks.length === fields.length && state.steps[state.at]?.values === null) return view(state.steps.length);
    return answer(form.known, check, blanks.map((one) => ({ ...one, msg: "Give a value, or say that there is no result." })));
  }
  const [text] = Object.values(form.budget);
  const slips = text && !/^\d+([.,]\d{1,2})?$|^\d*\.\d+$/.test(text) ? [{ ...fields.at(-1), msg: "Enter a plain number, such as 50." }] : [];
  const budget = text && !slips.length ? Number(text.replace(",", ".")) : null;
  const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));
  change({ start: { known: given(form.known), have: given(form.have), budget } }, check, slips);
}

// The second half of a double click, or a key that is held down, would answer a step that nobody has seen.
function guard(event) {
  if (event.detail === 1) hasMoved = false;
  if ((event.detail > 1 && hasMoved) || (event.repeat && ["Enter", " "].includes(event.key))) event.preventDefault(), event.stopPropagation();
}

for (const type of ["click", "keydown"]) addEventListener(type, guard, true);
addEventListener("popstate", (event) => event.state && event.state.at !== state?.at && view(event.state.at));
byId("form").onsubmit = submit;
byId("form").oninput = () => ((state.drafts[draftKey()] = readForm()), keep());
byId("no-result").onclick = () => answer(Object.fromEntries(fields.map((one) => [one.name, null])));
byId("skip").onclick = () => answer(null);
byId("remove").onclick = () => change({ steps: state.steps.toSpliced(state.at, 1) });
byId("back").onclick = () => view(state.at - 1);
byId("print").onclick = () => print();
byId("restart").onclick = () => confirm("Discard this case, and start a new one?") && moveTo(newCase());
attempt(() => resume(JSON.parse(sessionStorage.getItem(STORAGE_KEY))));
