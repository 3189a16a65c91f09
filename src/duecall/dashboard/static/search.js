// The search fields of a list. They only rewrite the page's URL, and the list always loads that
// URL, so a live refresh cannot drop a search, whichever of the two comes first.
(() => {
  const form = document.querySelector("form.filters");
  const list = document.getElementById("live");
  if (!form) return;
  let timer;

  function search(delay) {
    const filled = [...form.querySelectorAll("[name]")]
      .map((field) => [field.name, field.dataset.instant ?? field.value])
      .filter(([, value]) => value);
    const url = new URL(location);
    url.search = new URLSearchParams(filled);
    history.replaceState(null, "", url);
    // Until the new rows arrive, the old ones and their buttons stand for another filter.
    list.inert = true;
    htmx.trigger(list, "htmx:abort");
    clearTimeout(timer);
    timer = setTimeout(() => htmx.trigger(list, "refresh"), delay);
  }

  form.addEventListener("input", () => search(250));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search(0);
  });

  // A time field shows local time, and the URL holds UTC, which means the same to everyone.
  for (const input of form.querySelectorAll("[data-instant]")) {
    const date = new Date(input.dataset.instant);
    if (!isNaN(date)) {
      input.value = new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
    }
    input.addEventListener("input", () => {
      input.dataset.instant = (input.value && new Date(input.value).toJSON()) || "";
    });
  }
})();
