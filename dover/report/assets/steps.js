// The list of a run's steps, with search. The timeline and the finding link into it.

const GIST = 200;

function stepList(section, run) {
  const marks = new Map(JSON.parse(section.dataset.marks));
  const rows = run.steps.map((step) => stepRow(run, step, marks.get(step.index)));
  rows.forEach((row, index) => (row.id = `${section.dataset.anchor}${index}`));
  const list = section.querySelector(".list");
  rows.forEach((row) => list.append(row));

  const search = section.querySelector("input[type=search]");
  search.addEventListener("input", () => {
    const wanted = search.value.trim();
    const pattern = new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    run.steps.forEach((step, index) => filterRow(rows[index], step, wanted && pattern));
    const found = rows.filter((row) => !row.hidden).length;
    section.querySelector("output").value = wanted ? `${found} of ${count(rows.length, "step")}` : "";
  });
  list.addEventListener("keydown", moveFocus);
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
  if (!row.hidden) row.querySelector(".gist").replaceWith(el("span.gist", shown));
}

function moveFocus(event) {
  const next = "nextElementSibling";
  const previous = "previousElementSibling";
  const way = { ArrowDown: next, j: next, ArrowUp: previous, k: previous }[event.key];
  if (!way || !event.target.matches(".step > summary")) return;
  let row = event.target.parentElement[way];
  while (row?.hidden) row = row[way];
  row?.firstElementChild.focus();
  event.preventDefault();
}
