// A run and one of its forks, side by side from where they part.

const [FIRST_PAGE, PAGE] = [6, 40];

function comparison(section) {
  const select = section.querySelector("select");
  const show = () => section.querySelector(".sides").replaceChildren(sideBySide(select.value));
  select.addEventListener("change", show);
  show();
}

function sideBySide(id) {
  const fork = unpackRun(id);
  const original = unpackRun(fork.original);
  const heads = [el("h3", "Original ", badge(original.status)), el("h3", "Fork ", badge(fork.status))];
  const rows = [];
  for (let at = 0; at < fork.pairs.length; ) {
    const from = at;
    while (fork.pairs[at]?.change === "same") at += 1;
    const same = fork.pairs.slice(from, at);
    if (same.length) {
      rows.push(() => sameSteps(original, fork, same));
    } else {
      const pair = fork.pairs[at++];
      rows.push(() => pairRow(original, fork, pair));
    }
  }
  const first = paged(rows, rows.length > 2 * FIRST_PAGE ? FIRST_PAGE : PAGE);
  const endings = [ending(original, fork, "del", "original"), ending(fork, original, "ins", "fork")];
  return el("div", el("div.pair.heads", heads), first, el("div.pair", endings));
}

function ending(run, other, tag, name) {
  if (run.error) return el("div.side", block(`The ${name}'s error`, run.error));
  return el("div.side", block(`The ${name}'s output`, marked(run.output, other.output, tag)));
}

// Builds a page of rows at a time, because two long runs may differ in thousands of steps.
function paged(rows, size = PAGE) {
  const rest = rows.slice(size);
  const more = button("button.rest", `Show more (${rest.length} left)`, () => {
    const page = Object.assign(paged(rest), { tabIndex: -1 });
    more.replaceWith(page);
    page.focus({ preventScroll: true });
  });
  return el("div", rows.slice(0, size).map((build) => build()), rest.length > 0 && more);
}

function sameSteps(original, fork, pairs) {
  const [first, last] = [pairs[0].a, pairs.at(-1).a];
  const title = first === last ? `Step ${first} is` : `Steps ${first} to ${last} are`;
  return lazy("details.more.same", `${title} the same`, () =>
    paged(pairs.map((pair) => () => pairRow(original, fork, pair))),
  );
}

function pairRow(original, fork, { a, b }) {
  const [left, right] = [original.steps[a], fork.steps[b]];
  return el(
    "div.pair",
    side(original, left, right, "del", "Original"),
    side(fork, right, left, "ins", "Fork"),
  );
}

function side(run, step, other, tag, name) {
  const whose = el("span.narrow", `${name}: `);
  if (!step) return el("div.side.absent", el("p.facts", whose, "no such step"));
  return el(
    "div.side",
    el("p.facts", whose, el("b", `${step.index} ${step.agent}`), ` · ${facts(step)}`),
    el("pre", marked(step.text, other?.text, tag)),
    step.error && block("Error", step.error),
    inputs(run, step, marked(step.args, other?.args, tag)),
  );
}

// Marks the words that the other text lacks, unless so many differ that marks would not help.
function marked(text, other, tag) {
  if (!text || !other) return text;
  const words = (whole) => whole.split(/([\p{L}\p{N}]+)/u);
  const [ours, theirs] = [words(text), new Set(words(other))];
  const differs = ours.map((word, n) => n % 2 === 1 && !theirs.has(word));
  const differing = differs.filter(Boolean).length;
  if (differing > 200 || differing > Math.max(3, ours.length / 5)) return text;
  const pieces = [""];
  ours.forEach((word, n) => {
    if (differs[n] && differs[n - 2] && ours[n - 1].length === 1) {
      pieces.at(-2).append(printable(pieces.pop() + word));
      pieces.push("");
    } else if (differs[n]) pieces.push(el(tag, word), "");
    else pieces[pieces.length - 1] += word;
  });
  return pieces;
}
