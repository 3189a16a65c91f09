// Buttons that need no server, dialogs, notices and the keyboard.
(() => {
  const byId = (id) => document.getElementById(id);
  const onClick = (selector, act) =>
    document.addEventListener("click", ({ target }) => {
      const element = target.closest(selector);
      if (element) act(element);
    });

  onClick("#theme", () => {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    if (root.dataset.theme === system) delete localStorage.theme;
    else localStorage.theme = root.dataset.theme;
    dispatchEvent(new Event("themechange"));
  });

  onClick("[data-copy]", (button) => {
    // Unlike navigator.clipboard, this works on plain HTTP too.
    const text = button.previousElementSibling.textContent;
    const write = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    getSelection().selectAllChildren(button.previousElementSibling);
    document.addEventListener("copy", write, { once: true });
    if (!document.execCommand("copy")) return;
    getSelection().removeAllRanges();
    button.dataset.copy ||= button.textContent;
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = button.dataset.copy), 1500);
  });

  onClick("[data-fill]", (button) => {
    const input = button.form.elements[button.dataset.fill];
    input.value = button.textContent;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });

  onClick("[data-close]", (button) => button.closest("dialog").close());
  onClick("#show-keys", () => byId("keys").showModal());
  onClick("#toast", (toast) => toast.replaceChildren());
  onClick("body", () => document.querySelector(".project[open]:not(:hover, :focus-within)")?.removeAttribute("open"));

  // By the second click of a double click, another row's button may be under the pointer.
  const once = (event) => event.detail > 1 && event.target.closest("button[hx-post]") && event.stopPropagation();
  document.addEventListener("click", once, { capture: true });

  // A form that has been accepted cannot be sent again while the next page loads.
  document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
    document.body.inert ||= xhr.getAllResponseHeaders().includes("hx-redirect");
  });
  addEventListener("pageshow", () => {
    document.body.inert = false;
    // Coming back to a form starts a new trigger, even if the browser kept the page.
    const once = document.querySelector("[name=once]");
    if (once) once.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  });

  document.addEventListener("saved", () => byId("dialog").close());
  document.addEventListener("htmx:afterSwap", ({ detail: { target } }) => {
    if (target.id === "dialog") target.showModal();
    if (target.matches("output")) target.scrollIntoView({ block: "nearest" });
    // Good news goes away by itself. An error stays until it is clicked.
    const news = target.querySelector(":scope > p.notice.good");
    if (news) setTimeout(() => news.remove(), 5000);
  });

  // On a phone the navigation scrolls sideways.
  for (const here of document.querySelectorAll("nav [aria-current]")) {
    here.parentElement.scrollLeft = here.offsetLeft + here.offsetWidth / 2 - innerWidth / 2;
  }

  function step(by) {
    const rows = [...document.querySelectorAll(".list .open, .timeline summary")];
    rows[Math.max(rows.indexOf(document.activeElement) + by, 0)]?.focus();
  }

  const shortcuts = {
    j: () => step(1),
    k: () => step(-1),
    n: () => location.assign("/ui/schedule"),
    "/": () => document.querySelector(".filters input")?.select(),
    "?": () => byId("keys").showModal(),
  };
  let goPressedAt = 0;

  document.addEventListener("keydown", (event) => {
    if (!byId("main") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input, select, textarea, dialog")) {
      if (event.key === "Escape" && event.target.closest(".filters")) {
        event.preventDefault(); // It would empty a search field.
        event.target.blur();
      }
      return;
    }
    const going = Date.now() - goPressedAt < 1500;
    goPressedAt = event.key === "g" ? Date.now() : 0;
    if (going) {
      document.querySelector(`[data-go="${CSS.escape(event.key)}"]`)?.click();
    } else if (Object.hasOwn(shortcuts, event.key)) {
      event.preventDefault();
      shortcuts[event.key]();
    }
  });
})();
