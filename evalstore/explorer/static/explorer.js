// Pages work without this. It adds controls that act at once, keys, and one sound at a time.

let latest = null;

async function follow(form, changed) {
  const address = new URL(location.pathname, location);
  for (const [name, value] of new FormData(form)) {
    // A threshold is on one model's and one rule's scale.
    const rescaled = name === "threshold" && ["model", "system", "rule"].includes(changed.name);
    if (value !== "" && !rescaled) address.searchParams.set(name, value);
  }
  latest?.abort();
  const request = (latest = new AbortController());
  document.querySelector("main").setAttribute("aria-busy", "true");
  try {
    const response = await fetch(address, { signal: request.signal });
    if (!response.ok) return location.assign(address);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const focused = document.activeElement.id;
    document.querySelector("main").replaceWith(page.querySelector("main"));
    document.title = page.title;
    history.replaceState(null, "", address);
    document.getElementById(focused)?.focus();
    prepare();
  } catch {
    if (!request.signal.aborted) location.assign(address);
  }
}

async function explain(picture) {
  const note = document.createElement("p");
  note.className = "silent";
  const response = await fetch(picture.src);
  note.textContent = response.status === 404 ? await response.text() : "The audio cannot be read now.";
  picture.nextElementSibling?.remove();
  picture.replaceWith(note);
}

function prepare() {
  for (const picture of document.querySelectorAll("figure img")) {
    if (picture.complete && !picture.naturalWidth) explain(picture);
    else picture.addEventListener("error", () => explain(picture));
  }
  [...document.querySelectorAll("figure audio")].slice(0, 9).forEach((audio, place) => {
    const key = document.createElement("kbd");
    key.textContent = audio.dataset.key = place + 1;
    audio.parentElement.querySelector("figcaption").prepend(key);
  });
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset.sets) target.form.elements[target.dataset.sets].value = target.value;
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches(".controls")) follow(target.form, target);
});

document.addEventListener("submit", (event) => {
  // A second press would judge the same item twice.
  if (event.target.matches(".controls") || event.target.dataset.sent) event.preventDefault();
  else event.target.dataset.sent = "yes";
});

addEventListener("pageshow", () => {
  for (const form of document.forms) delete form.dataset.sent;
});

document.addEventListener("play", ({ target }) => {
  for (const audio of document.querySelectorAll("audio")) if (audio !== target) audio.pause();
}, true);

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.matches("input, select")) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) {
    target.focus();
    target.select();
  } else if (!target.matches("audio")) target.click();
  else if (target.paused) {
    target.currentTime = 0;
    target.play();
  } else target.pause();
});

prepare();
