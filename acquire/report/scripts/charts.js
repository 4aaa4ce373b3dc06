// The Vega-Lite charts, but for those of one run.

const { motors, rungs, twinGrade } = JSON.parse(document.getElementById("data").textContent);
const colour = (name) => `var(--${name})`; // So a chart follows the page into the dark, and onto paper.
const axis = (field, title, more) => ({ field, title, type: "quantitative", ...more });
const series = (field, names, colours) => ({ field, title: null, scale: { domain: names, range: colours.map(colour) } });
const counted = (field, title) => axis(field, title, { axis: { tickMinStep: 1, format: "d" }, scale: { zero: false, nice: false, padding: 12 } });
const onLogScale = { scale: { type: "log", nice: false, padding: 12 }, axis: { format: "~g" } };

async function embed(element, spec) {
  const [ink, soft, line] = ["ink", "soft", "line"].map(colour);
  const config = {
    background: null,
    font: "system-ui, sans-serif",
    view: { stroke: line },
    axis: { labelColor: soft, titleColor: soft, gridColor: line, domainColor: line, tickColor: line, labelFontSize: 11, titleFontWeight: "normal" },
    legend: { orient: "top", labelColor: ink, labelFontSize: 12, symbolOpacity: 1, columns: Math.floor(element.clientWidth / 125) },
    title: { color: ink, anchor: "start" },
  };
  const sized = { width: element.clientWidth, autosize: { type: "fit-x", contains: "padding" }, height: 200, ...spec };
  element.chart?.finalize();
  // With `ast`, Vega evaluates no strings as code, which the page's policy forbids.
  element.chart = await vegaEmbed(element, sized, { config, ast: true, actions: false, renderer: "svg" });
  const { view } = element.chart;
  view.addEventListener("click", (event, item) => view.tooltip()(view, event, item, item?.tooltip)); // A finger cannot hover.
  return view;
}

function onMouseClick(view, follow) {
  view.addEventListener("click", (event, item) => event.pointerType !== "touch" && item?.datum && follow(item.datum));
}

function sayInstead(element, words) {
  element.replaceChildren(Object.assign(document.createElement("p"), { className: "soft", textContent: words }));
}

const unpacking = new Map();
function curvesOf(stem) {
  if (!unpacking.has(stem)) {
    const packed = [...document.querySelectorAll("[data-curves]")].find((each) => each.dataset.curves === stem);
    const bytes = Uint8Array.from(atob(packed.textContent), (letter) => letter.charCodeAt(0));
    unpacking.set(stem, new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json());
  }
  return unpacking.get(stem);
}

async function drawLadder(element, state) {
  const shown = motors.filter(({ stem }) => !state.motor || stem === state.motor);
  const order = rungs.filter((name) => shown.some(({ ladder }) => ladder.some(({ model }) => model === name)));
  const values = shown.flatMap(({ stem, label, ladder }) => ladder.map((rung) => ({ stem, label, ...rung })));
  if (!values.length) return sayInstead(element, "No held-out run has a floor, so there is nothing to compare.");
  const encoding = {
    x: axis("multiple", "worst test, floors", onLogScale),
    y: { field: "model", title: null, sort: order, scale: { domain: order } },
    color: { field: "label", title: null, scale: { domain: motors.map(({ label }) => label), scheme: "tableau10" }, legend: { values: shown.map(({ label }) => label) } },
  };
  const tooltip = [{ field: "label", title: "motor" }, { field: "model" }, axis("multiple", "floors", { format: ".3~g" })];
  const view = await embed(element, {
    height: 30 * order.length,
    data: { values },
    layer: [
      { data: { values: [{ multiple: twinGrade }] }, mark: { type: "rule", color: colour("ink"), strokeDash: [5, 4] }, encoding: { x: encoding.x } },
      { transform: [{ filter: { field: "group", equal: "ladder" } }], mark: { type: "line", orient: "horizontal" }, encoding },
      { mark: { type: "circle", size: 80, opacity: 1, cursor: "pointer" }, encoding: { ...encoding, tooltip } },
    ],
  });
  onMouseClick(view, ({ stem }) => stem && go({ motor: stem }));
}

async function drawFriction(element, _, motor) {
  const kinds = ["in use", "before the drift"];
  const values = motor.runs.map((run, at) => ({ ...run, order: at + 1, kind: kinds[+run.drifted] })).filter((run) => run.friction_nm !== null);
  if (!values.length) return sayInstead(element, "No run has a torque and ends where it began, so there is no friction to draw.");
  const isDated = values.every(({ began }) => began);
  const dated = { field: "began", title: "date, UTC", type: "temporal", scale: { type: "utc", padding: 12 }, axis: { format: "%d %b %H:%M", tickCount: 3, tickMinStep: 60000 } };
  const x = isDated ? dated : counted("order", "run, in the order taken");
  const y = axis("friction_nm", "friction, N·m");
  const color = series("kind", kinds, ["real", "fail"]);
  const ends = [{ op: "min", field: x.field, as: x.field }, { op: "max", field: x.field, as: "last" }];
  const bySitting = [{ aggregate: [...ends, { op: "median", field: y.field, as: y.field }], groupby: ["sitting", "kind"] }];
  const tooltip = [{ field: "test" }, { field: "name", title: "file" }, { ...y, format: ".3~g" }];
  const view = await embed(element, {
    height: 150,
    data: { values: values.map((run) => ({ ...run, began: Date.parse(run.began) })) },
    layer: [
      { transform: bySitting, mark: { type: "rule", color: colour("soft"), strokeDash: [4, 4] }, encoding: { x } },
      { transform: bySitting, mark: { type: "rule", strokeWidth: 2 }, encoding: { x, x2: { field: "last" }, y, color } },
      { mark: { type: "circle", size: 50, opacity: 0.8, cursor: "pointer" }, encoding: { x, y, color, tooltip } },
    ],
  });
  onMouseClick(view, ({ name }) => name && go({ view: "motor", motor: motor.stem, run: name }));
}

async function drawRounds(element, _, motor) {
  await embed(element, {
    title: "Each round's twin on held-out runs",
    height: 150,
    data: { values: motor.rounds.filter((each) => each.twin_error_mrad) },
    mark: { type: "line", color: colour("twin"), point: { color: colour("twin") }, tooltip: true },
    encoding: { x: counted("round", "round"), y: axis("twin_error_mrad", "error, mrad") },
  });
}

// Each has its title, its axes, and what it lacks when it is missing.
const PHYSICS = {
  friction_by_speed: ["Friction against speed", "speed, rad/s", "torque, N·m", "No run slides for long enough, with a logged torque."],
  friction_by_load: ["Friction against load", "the bench's load, N·m", "friction, N·m", "No load was seen on the bench."],
  learned_by_angle: ["Against angle", "the joint's angle, rad", "torque, N·m"],
  learned_by_speed: ["Against speed", "speed, rad/s", "friction, N·m"],
  learned_by_load: ["Against load", "torque through the gear, N·m", "friction, N·m"],
  learned_inertia: ["Inertia against angle", "the joint's angle, rad", "inertia, kg·m²"],
  gain_db: ["Frequency response", "frequency, Hz", "gain, dB", "There is no chirp."],
  phase_deg: ["Its phase", "frequency, Hz", "phase, degrees"],
  ripple: ["Ripple", "the rotor's angle, rad", "torque, N·m", "There is too little slow motion."],
  envelope: ["The torque-speed envelope", "speed, rad/s", "torque, N·m"],
  heating: ["The winding's temperature", "time since it was cold, s", "temperature, °C"],
  tag: ["The camera's tag against the encoder", "encoder, rad", "tag − slope × encoder, arcmin"],
};

async function drawPhysics(element, _, motor) {
  const { name } = element.dataset;
  const [title, xTitle, yTitle, lack] = PHYSICS[name];
  const curves = (await curvesOf(motor.stem)).physics[name];
  element.hidden = !curves && !lack;
  if (!curves) return sayInstead(element, `${title}: not drawn. ${lack}`);
  const values = Object.entries(curves).flatMap(([whose, { x, y }]) => x.map((_, at) => ({ whose, x: x[at], y: y[at] })));
  const names = Object.keys(curves);
  const isLearned = name.startsWith("learned");
  const isLine = (whose) => isLearned || whose.startsWith("twin");
  const encoding = {
    x: axis("x", xTitle, xTitle.includes("Hz") ? onLogScale : { scale: { zero: false } }),
    y: axis("y", yTitle, { scale: { zero: name !== "heating" } }),
    color: series("whose", names, name === "tag" ? ["soft", "real", "twin"] : isLearned ? ["twin", "real"] : names.map((whose) => (whose === "twin" ? "twin" : isLine(whose) ? "soft" : "real"))),
  };
  const of = (whose, mark) => ({ transform: [{ filter: { field: "whose", equal: whose } }], mark });
  await embed(element, {
    title,
    data: { values },
    encoding,
    layer: [
      ...names.filter((whose) => !isLine(whose)).map((whose) => of(whose, { type: "circle", size: curves[whose].x.length > 100 ? 14 : 50, opacity: 0.9, tooltip: true })),
      ...names.filter(isLine).map((whose) => of(whose, { type: "line", strokeWidth: 1.5 })),
    ],
  });
}
