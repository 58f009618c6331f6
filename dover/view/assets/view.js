// What only `dover view` has: the editor, the buttons that act, and an experiment's progress.

const POLL_MS = 400;
const GONE = "dover view is no longer running. Start it again, and open the address that it prints.";

async function post(path, body, control, output) {
  control.disabled = true;
  const token = new URLSearchParams(location.search).get("token");
  const answer = await fetch(`${path}?token=${token}`, { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: GONE }));
  control.disabled = false;
  output.value = answer.error ?? answer.said ?? "";
  output.classList.toggle("problem", Boolean(answer.error));
  if (answer.can_force) {
    const again = JSON.stringify({ ...JSON.parse(body), force: true });
    output.append(" ", button("button", "Replace it", () => post(path, again, control, output)));
  }
  if (answer.go) location.assign(answer.go);
}

function editor(run, step) {
  const form = document.getElementById("editor").content.firstElementChild.cloneNode(true);
  const { how, text, instructions, repeat } = form.elements;
  for (const label of form.querySelectorAll("[data-kinds]")) {
    label.hidden = !label.dataset.kinds.split(" ").includes(step.kind);
  }
  // The last edit that was tried is where the next one starts.
  const draft = `${run.id} ${step.index}`;
  for (const [name, value] of recall(draft) ?? [["text", step.text]]) form.elements[name].value = value;
  text.rows = Math.min(text.value.split("\n").length + 2, 20);
  const showChosen = () => {
    text.hidden = how.value !== "text";
    instructions.hidden = how.value !== "instructions";
    instructions.required = !instructions.hidden;
  };
  showChosen();
  form.addEventListener("change", showChosen);
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    remember(draft, [...new FormData(form)]);
    const edit = {
      text: text.value,
      resample: true,
      instructions: { agent: step.agent, text: instructions.value, step: step.index },
    };
    const fork = { step: step.index, [how.value]: edit[how.value] };
    const body = JSON.stringify({ run: run.id, fork, repeat: repeat.valueAsNumber });
    post("/start", body, form.querySelector("button"), form.querySelector("output"));
  });
  return form;
}

// The server draws each state of an experiment, so a new state only needs a reload.
async function watch(section) {
  const progress = await fetch(section.dataset.watch)
    .then((response) => response.json())
    .catch(() => null);
  if (!progress) {
    section.querySelector("output").value = GONE;
  } else if (progress.state !== section.dataset.state) {
    location.reload();
  } else {
    if (progress.state === "running") {
      section.querySelector("progress").value = progress.done;
      section.querySelector(".lede").textContent = progress.summary;
    }
    setTimeout(watch, POLL_MS, section);
  }
}

document.addEventListener("step-opened", ({ detail: { run, step, into } }) => {
  if (run.recorded) into.append(editor(run, step));
});

document.addEventListener("click", ({ target }) => {
  if (!target.dataset?.post) return;
  post(target.dataset.post, target.dataset.body, target, target.parentElement.querySelector("output"));
});

document.querySelectorAll("[data-watch]").forEach(watch);
