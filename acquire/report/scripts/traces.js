// One run against time: the measurement, two models, and their errors.

const MOST_POINTS = 1200;

function unpacked({ step, changes }) {
  let sum = 0;
  return changes.map((change) => (sum += change) * step);
}

// The lowest and the highest of each stretch, so that no spike is lost.
function thinned(whose, times, values, first, end) {
  const size = Math.ceil((2 * (end - first)) / MOST_POINTS);
  const points = [];
  for (let start = first; start < Math.min(end, values.length); start += size) {
    let [low, high] = [start, start];
    for (let at = start; at < Math.min(start + size, end, values.length); at++) {
      if (values[at] < values[low]) low = at;
      if (values[at] > values[high]) high = at;
    }
    for (const at of new Set([low, high])) points.push({ whose, t: times[at], y: values[at] });
  }
  return points;
}

const rounded = (value) => (Number.isFinite(value) ? value.toPrecision(3).replace("-", "−") : "∞");

// A model whose trace ends early blew up there.
function rmsMrad(miss, first, end) {
  return miss.length < end ? Infinity : 1e3 * Math.sqrt(miss.slice(first, end).reduce((sum, each) => sum + each ** 2, 0) / (end - first));
}

function listErrors(table, misses, scoredMrad, chosen, first, end, rows) {
  table.tBodies[0].replaceChildren();
  for (const [name, miss] of misses.filter(([name]) => chosen.includes(name) || !name.startsWith("without_"))) {
    const row = Object.assign(table.tBodies[0].insertRow(), { className: chosen.includes(name) ? "strong" : "" });
    const whole = scoredMrad[name] ?? rmsMrad(miss, 0, rows);
    const shown = end - first === rows ? whole : rmsMrad(miss, first, end);
    for (const text of [name, rounded(whole), rounded(shown)]) row.insertCell().textContent = text;
    row.cells[0].className = "words";
  }
}

async function drawTraces(element, state, motor) {
  const { run, a, b } = element.closest("article").querySelector("form").elements;
  const trace = (await curvesOf(motor.stem)).traces[run.value];
  const times = unpacked(trace.t_s);
  const angles = unpacked(trace.angle_rad);
  let [first, end] = [times.findIndex((t) => !(t < state.from)), times.findLastIndex((t) => !(t > state.to)) + 1];
  if (first < 0 || end - first < 2) [first, end] = [0, times.length];
  const line = (whose, values) => thinned(whose, times, values, first, end);

  const chosen = [...new Set([a.value, b.value])];
  const everyMiss = Object.entries(trace.miss_rad).map(([name, miss]) => [name, unpacked(miss)]);
  const misses = chosen.flatMap((wanted) => everyMiss.filter(([name]) => name === wanted)).reverse();
  const torques = ["measured", ...chosen].filter((name) => name in trace.torque_nm).map((name) => [name, unpacked(trace.torque_nm[name])]);
  const scoredMrad = motor.runs.find(({ name }) => name === run.value).errors_mrad;
  listErrors(element.nextElementSibling, everyMiss, scoredMrad, chosen, first, end, times.length);
  const read = (t) => {
    const at = Math.max(0, times.findLastIndex((each) => each <= t));
    element.closest(".panel").querySelector(".readout").textContent = [
      `At ${times[at].toFixed(3)} s: ${rounded(angles[at])} rad`,
      ...misses.map(([name, miss]) => `${name} misses by ${rounded(1e3 * miss[at])} mrad`),
      ...torques.map(([name, torque]) => `${name} torque ${rounded(torque[at])} N·m`),
    ].join(" · ");
  };
  const panels = [
    ["angle, rad", [...line("measured", angles), ...misses.flatMap(([name, miss]) => line(name, miss.map((each, at) => angles[at] - each)))]],
    ["measured − model, mrad", misses.flatMap(([name, miss]) => line(name, miss.map((each) => 1e3 * each)))],
    ["torque, N·m", torques.flatMap(([name, torque]) => line(name, torque))],
  ].filter(([, values]) => values.length);
  if (element.children.length !== panels.length + 1) {
    element.replaceChildren(...panels.map(() => document.createElement("div")), Object.assign(document.createElement("p"), { className: "soft" }));
  }
  const missing = chosen.filter((name) => !(name in trace.miss_rad));
  element.lastChild.textContent = `Of the models' torques, only the full twin's is kept.${missing.length ? ` ${missing.join(" and ")} was not replayed on this run.` : ""}`;

  for (const [at, [title, values]] of panels.entries()) {
    await embed(element.children[at], {
      height: 150,
      data: { values },
      mark: { type: "line", clip: true },
      encoding: {
        x: axis("t", at === panels.length - 1 ? "time, s" : null, { scale: { domain: [times[first], times[end - 1]], nice: false, zero: false } }),
        y: axis("y", title, { scale: { zero: false }, axis: { minExtent: 48 } }),
        strokeWidth: { condition: { test: { field: "whose", equal: "measured" }, value: at ? 1 : 4 }, value: 1.2 },
        color: { ...series("whose", ["measured", ...chosen], ["real", "twin", "other"]), ...(at ? { legend: null } : {}) },
      },
    });
    followPointer(element.children[at], [times[first], times[end - 1]], read, (from, to) => go({ from: from.toFixed(3), to: to.toFixed(3) }));
  }
}
