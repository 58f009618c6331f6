// A run and one of its forks, side by side from where they part.

const PAGE = 40;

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
    const first = at;
    while (fork.pairs[at]?.change === "same") at += 1;
    const same = fork.pairs.slice(first, at);
    if (same.length) {
      rows.push(() => sameSteps(original, fork, same));
    } else {
      const pair = fork.pairs[at++];
      rows.push(() => pairRow(original, fork, pair));
    }
  }
  const endings = [original, fork].map((run) =>
    el("div.side", run.error ? block("Error", run.error) : block("Output", run.output)),
  );
  return el("div", el("div.pair.heads", heads), paged(rows), el("div.pair", endings));
}

// Builds a page of rows at a time, because two long runs may differ in thousands of steps.
function paged(rows) {
  const rest = rows.slice(PAGE);
  const more = button("button.quiet", `Show more (${rest.length} left)`, () =>
    more.replaceWith(paged(rest)),
  );
  return el("div", rows.slice(0, PAGE).map((build) => build()), rest.length > 0 && more);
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
    el("pre", other ? marked(step.text, other.text, tag) : step.text),
    step.error && block("Error", step.error),
    inputs(run, step),
  );
}

// Marks the words that the other text lacks, unless so many differ that marks would not help.
function marked(text, other, tag) {
  const words = (whole) => whole.split(/([\p{L}\p{N}]+)/u);
  const [ours, theirs] = [words(text), new Set(words(other))];
  const differs = ours.map((word, n) => n % 2 === 1 && !theirs.has(word));
  const differing = differs.filter(Boolean).length;
  if (differing > 200 || differing > Math.max(3, ours.length / 5)) return text;
  const pieces = [""];
  ours.forEach((word, n) => {
    if (differs[n]) pieces.push(el(tag, word), "");
    else pieces[pieces.length - 1] += word;
  });
  return pieces;
}
