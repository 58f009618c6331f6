// Starts the page's parts, and makes links and keys reach them.

const started = new WeakSet();

// A closed case costs nothing until it is opened.
function startVisible() {
  for (const article of document.querySelectorAll("article")) {
    if (started.has(article) || article.closest("details:not([open])")) continue;
    started.add(article);
    const steps = article.querySelector("[data-steps]");
    const run = steps && unpackRun(steps.dataset.steps);
    // The timeline measures the page, which is quicker before the steps are in it.
    article.querySelectorAll("section:has(.timeline)").forEach((section) => timeline(section, run));
    article.querySelectorAll("[data-compare]").forEach(comparison);
    if (steps) stepList(steps, run);
    contents([...article.querySelectorAll("[data-name]")]);
  }
}

// A bar that stays in sight below the finding.
function contents(sections) {
  if (sections.length < 3) return;
  const buttons = sections.map((section) =>
    button("button.quiet", section.dataset.name, () => {
      section.scrollIntoView();
      Object.assign(section.querySelector("h2"), { tabIndex: -1 }).focus({ preventScroll: true });
    }),
  );
  sections[0].before(Object.assign(el("nav.contents", buttons), { ariaLabel: "Sections" }));
}

function reveal(id) {
  // A step's id starts with that of its case, which may still be closed.
  const holder = document.getElementById(id.replace(/-step-\d+$/, ""));
  if (holder?.matches("details")) holder.open = true;
  startVisible();
  const target = document.getElementById(id);
  if (!target?.matches("details")) return;
  if (target.hidden) {
    const search = target.closest("section").querySelector("input[type=search]");
    search.value = "";
    search.dispatchEvent(new Event("input"));
  }
  target.open = true;
  target.scrollIntoView();
  target.firstElementChild.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  if (link.dataset.fork) {
    const select = link.closest("article").querySelector("[data-compare] select");
    select.value = link.dataset.fork;
    select.dispatchEvent(new Event("change"));
  }
  reveal(link.getAttribute("href").slice(1));
});

// The list of steps that a key is meant for. Where every case is closed, it opens the first.
function stepsAtHand() {
  const lists = [...document.querySelectorAll("[data-steps]")];
  const shown = lists.filter((list) => !list.closest("details:not([open])"));
  if (lists.length && !shown.length) reveal(lists[0].closest("details").id);
  return document.activeElement.closest("[data-steps]") ?? shown.find(isAhead) ?? shown.at(-1) ?? lists[0];
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select, pre")) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const forward = { ArrowDown: true, j: true, ArrowUp: false, k: false }[event.key];
  const steps = (event.key === "/" || forward !== undefined) && stepsAtHand();
  if (!steps) return;
  if (event.key === "/") steps.querySelector("input[type=search]").focus();
  else moveFocus(steps, forward);
  event.preventDefault();
});

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  remember("theme", root.dataset.theme);
});
if (recall("theme")) document.documentElement.dataset.theme = recall("theme");

document.addEventListener("toggle", (event) => event.target.matches(".case") && startVisible(), true);
window.addEventListener("hashchange", () => reveal(location.hash.slice(1)));
document.documentElement.classList.add("scripted");
reveal(location.hash.slice(1));
