// What the timeline adds with a script: the text of the step under the pointer.

function timeline(section, run) {
  const scroll = section.querySelector(".scroll");
  const peek = (link) => {
    const step = run.steps[link?.getAttribute("href").match(/-step-(\d+)$/)?.[1]];
    if (!step) return;
    const who = el("b", `Step ${step.index}, by ${step.agent}`);
    section.querySelector(".peek").replaceChildren(who, printable(opening(gist(step))));
  };
  for (const event of ["pointerover", "focusin"]) {
    scroll.addEventListener(event, ({ target }) => peek(target.closest("a")));
  }
  const focus = scroll.querySelector(".focus");
  peek(focus ?? scroll.querySelector("a[href*='-step-']"));
  if (focus) {
    const offset = focus.getBoundingClientRect().left - scroll.getBoundingClientRect().left;
    scroll.scrollLeft += offset - scroll.clientWidth / 3;
  }
}
