// Times in the viewer's zone. The server writes them in UTC, which stays in their titles.
(() => {
  const format = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  const clock = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  const byYear = (options) => ({ true: format(options), false: format({ ...options, year: "numeric" }) });
  const inThisYear = { date: byYear(clock), weekday: byYear({ ...clock, weekday: "short" }) };
  const exact = format({ ...clock, year: "numeric", fractionalSecondDigits: 3 });
  const zone = exact.resolvedOptions().timeZone;
  const units = [["y", 31557600, 2], ["d", 86400, 2], ["h", 3600, 2], ["min", 60, 1], ["s", 1, 1]];

  function relative(date) {
    const seconds = (date - Date.now()) / 1000;
    const unit = units.find(([, size, least]) => Math.abs(seconds) >= size * least);
    if (!unit) return "now";
    const amount = `${Math.round(Math.abs(seconds) / unit[1])} ${unit[0]}`;
    return seconds > 0 ? `in ${amount}` : `${amount} ago`;
  }

  function written(date, style) {
    if (style === "relative") return relative(date);
    if (style === "exact") return exact.format(date);
    return inThisYear[style][date.getFullYear() === new Date().getFullYear()].format(date);
  }

  function rewrite(selector) {
    for (const time of document.querySelectorAll(selector)) {
      const text = written(new Date(time.dateTime), time.dataset.style);
      if (time.textContent !== text) time.textContent = text;
    }
  }

  rewrite("time");
  document.addEventListener("htmx:afterSwap", () => rewrite("time"));
  setInterval(() => rewrite("time[data-style=relative]"), 1000);

  if (zone !== "UTC") document.getElementById("zone")?.replaceChildren(`${zone}; hover for UTC`);
  for (const input of document.querySelectorAll("[name=browserZone]")) {
    input.value = input.form.elements.timezone.placeholder = zone;
  }
})();
