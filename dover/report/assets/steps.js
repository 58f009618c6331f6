// The list of a run's steps, with search. The timeline and the finding link into it.

const GIST = 200;
const MOST_MARKS = 200;

function stepList(section, run) {
  const marks = new Map(JSON.parse(section.dataset.marks));
  const rows = run.steps.map((step) => stepRow(run, step, marks.get(step.index)));
  rows.forEach((row, index) => (row.id = `${section.dataset.anchor}${index}`));
  const list = section.querySelector(".list");
  rows.forEach((row) => list.append(row));

  const search = section.querySelector("input[type=search]");
  let pattern = null;
  search.addEventListener("input", () => {
    const wanted = search.value.trim();
    pattern = wanted && new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
    run.steps.forEach((step, index) => filterRow(rows[index], step, pattern));
    const found = rows.filter((row) => !row.hidden);
    section.querySelector("output").value = wanted && `${found.length} of ${count(rows.length, "step")}`;
    found.forEach((row) => markHits(row, pattern));
    if (wanted) section.scrollIntoView();
  });
  search.addEventListener("keydown", (event) => {
    const first = rows.find((row) => !row.hidden);
    if (!first || !["Enter", "ArrowDown"].includes(event.key)) return;
    first.firstElementChild.focus();
    first.open ||= event.key === "Enter";
    event.preventDefault();
  });
  // This listener comes after the one that builds the row.
  const showHit = ({ target: row }) => row.open && markHits(row, pattern)?.scrollIntoView({ block: "nearest" });
  rows.forEach((row) => row.addEventListener("toggle", showHit));
}

// Marks the hits in an opened step, brings each text's first into its frame, and returns the first of all.
function markHits(row, pattern) {
  for (const text of row.querySelectorAll(".detail > .block > pre")) {
    text.replaceChildren(...withHits(text.textContent, pattern));
    const hit = text.querySelector("mark");
    if (hit) text.scrollTop += hit.getBoundingClientRect().top - text.getBoundingClientRect().top - text.clientHeight / 2;
  }
  return row.querySelector(".detail mark");
}

function withHits(text, pattern) {
  const pieces = pattern ? text.split(pattern) : [text];
  const rest = pieces.splice(2 * MOST_MARKS).join("");
  return [...pieces.map((piece, n) => (n % 2 ? el("mark", piece) : piece)), rest];
}

function stepRow(run, step, mark) {
  mark ??= step.error ? "error" : step.source === "edited" && "edited";
  const summary = [
    el("span.index", String(step.index)),
    el("span.agent", step.agent),
    el("span.gist", opening(gist(step))),
    mark && el(mark === "root cause" ? "span.tag.cause" : "span.tag", mark),
  ];
  return lazy("details.step", summary, () => {
    const detail = stepDetail(run, step);
    // `dover view` adds its editor here.
    document.dispatchEvent(new CustomEvent("step-opened", { detail: { run, step, into: detail } }));
    return detail;
  });
}

const opening = (text) => text.slice(0, GIST).replace(/[\ud800-\udbff]$/, "");

function filterRow(row, step, pattern) {
  const fields = [gist(step), step.args, step.error, step.agent];
  const found = pattern && fields.map((field) => pattern.exec(field ?? "")).find(Boolean);
  row.hidden = Boolean(pattern) && !found;
  let shown = [opening(gist(step))];
  if (found && found.input !== step.agent) {
    const { input, index } = found;
    const lead = index > 30 ? `…${input.slice(index - 24, index)}` : input.slice(0, index);
    shown = [lead, el("mark", found[0]), opening(input.slice(index + found[0].length))];
  }
  if (row.hidden) return;
  row.querySelector(".gist").replaceWith(el("span.gist", shown));
  row.querySelector(".agent").replaceWith(el("span.agent", withHits(step.agent, pattern)));
}

// Moves on from the step that has the focus. With none, it goes to the first that is not yet scrolled past.
function moveFocus(section, forward) {
  const rows = [...section.querySelectorAll(".step:not([hidden])")];
  const at = rows.indexOf(document.activeElement.closest(".step"));
  const row = at < 0 ? rows.find(isAhead) ?? rows.at(-1) : rows[at + (forward ? 1 : -1)];
  row?.firstElementChild.focus();
}

const isAhead = (element) => element.getBoundingClientRect().bottom > 0;
