// The overview's charts. Each element with data-chart carries its own numbers.
(() => {
  const LEGEND_HEIGHT = 26;
  const compact = new Intl.NumberFormat(undefined, { notation: "compact" });
  const format = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  const hour = format({ hour: "2-digit", minute: "2-digit" });
  const day = format({ month: "short", day: "numeric" });
  const dayAndHour = format({ month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
  const DELAYS = new Map([[1, "1 ms"], [10, "10 ms"], [100, "100 ms"], [1e3, "1 s"], [1e4, "10 s"],
    [6e4, "1 min"], [6e5, "10 min"], [36e5, "1 h"], [864e5, "1 d"]]);
  const delay = (ms) => DELAYS.get(ms) ?? (ms < 1000 ? `${ms} ms` : `${ms / 1000} s`);
  let plots = [];

  // A canvas cannot read a CSS variable, so an element resolves it.
  function colour(element, name) {
    element.style.color = `var(--${name})`;
    return getComputedStyle(element).color;
  }

  function bars(label, fill, shown) {
    const paths = uPlot.paths.bars({ size: [0.72, 28], radius: 0.15 });
    const value = (_plot, _value, _series, at) => (at == null ? "" : shown[at].toLocaleString());
    return { label, fill, paths, value, width: 0, points: { show: false } };
  }

  function line(label, stroke) {
    const value = (_plot, ms) => (ms == null ? "" : `≤ ${delay(ms)}`);
    // Without its point, a reading between two quiet spells would not show at all.
    return { label, stroke, value, width: 1.5, points: { show: true, size: 4, fill: stroke } };
  }

  const counts = {
    scale: { range: (_plot, _least, most) => [0, Math.max(most * 1.08, 4)] },
    axis: {
      incrs: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power)),
      values: (_plot, splits) => splits.map((n) => compact.format(n)),
    },
  };

  const KINDS = {
    // Stacked: the total is drawn first, and the successes over it.
    outcomes: ([succeeded, failed], ink) => ({
      ...counts,
      data: [succeeded.map((count, at) => count + failed[at]), succeeded],
      series: [bars("Failed", ink("bad-fill"), failed), bars("Succeeded", ink("good-fill"), succeeded)],
    }),
    due: ([due], ink) => ({ ...counts, data: [due], series: [bars("Due in the hour", ink("accent-fill"), due)] }),
    lateness: ([median, worst], ink) => {
      const top = Math.max(100, ...worst);
      const lines = [...DELAYS.keys()].filter((ms) => ms <= top * 2);
      return {
        data: [worst, median],
        series: [line("99th percentile", ink("warn-fill")), line("Median", ink("accent-fill"))],
        scale: { distr: 3, range: () => [0.8, top * 2] },
        axis: {
          splits: () => lines.filter((_, at) => lines.length < 7 || at % 2 === 0),
          filter: (_plot, splits) => splits,
          values: (_plot, splits) => splits.map(delay),
        },
      };
    },
  };

  function draw(element) {
    const ink = (name) => colour(element, name);
    const [times, ...numbers] = JSON.parse(element.dataset.series);
    const { data, series, scale, axis } = KINDS[element.dataset.chart](numbers, ink);
    const step = times[1] - times[0];
    const look = { stroke: ink("soft"), font: `11px ${getComputedStyle(element).fontFamily}`, ticks: { show: false } };
    const tick = (date) => (date.getHours() || date.getMinutes() ? hour : day).format(date);
    const options = {
      width: element.clientWidth,
      height: element.clientHeight - LEGEND_HEIGHT,
      padding: [8, 14, 0, 0],
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      legend: { markers: { width: 0, fill: (_plot, at) => series[at - 1].fill ?? series[at - 1].stroke } },
      scales: { x: { range: (_plot, first, last) => [first - step / 2, last + step / 2] }, y: scale },
      series: [{ value: (_plot, at) => (at == null ? "" : dayAndHour.format(at * 1000)) }, ...series],
      axes: [
        { ...look, size: 24, space: 70, grid: { show: false }, values: (_plot, splits) => splits.map((at) => tick(new Date(at * 1000))) },
        { ...look, size: 52, space: 28, grid: { stroke: ink("line"), width: 1 }, ...axis },
      ],
    };
    return new uPlot(options, [times, ...data], element);
  }

  function drawAll() {
    for (const plot of plots) plot.destroy();
    plots = [...document.querySelectorAll("[data-chart]")].map(draw);
  }

  document.addEventListener("htmx:afterSwap", ({ target }) => target.id === "figures" && drawAll());
  addEventListener("resize", drawAll);
  addEventListener("themechange", drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
})();
