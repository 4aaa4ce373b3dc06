// The address holds the view, the motor, the order and the zoom. Every control changes the address, and the page follows it.

const DRAWERS = { ladder: drawLadder, friction: drawFriction, rounds: drawRounds, physics: drawPhysics, traces: drawTraces };
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function readState() {
  const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!all("[data-view]").some((each) => each.dataset.view === state.view)) state.view = "overview";
  return state;
}

function go(changes) {
  const anotherRun = "motor" in changes ? { run: "", from: "", to: "" } : "run" in changes ? { from: "", to: "" } : {};
  location.hash = new URLSearchParams(Object.entries({ ...readState(), ...anotherRun, ...changes }).filter(([, value]) => value));
}

function showFilter({ motor: wanted, view }) {
  const [notice] = all(".notice");
  const motor = motors.find(({ stem }) => stem === wanted);
  notice.hidden = !wanted || (motor && view === "motor");
  notice.firstChild.textContent = motor ? `Only ${motor.label} is shown.` : `This report has no motor “${wanted}”.`;
  document.querySelector("main").hidden = Boolean(wanted && !motor);
}

function unroll({ unroll: isUnrolled }) {
  for (const row of all(".rank")) row.open = Boolean(isUnrolled);
}

function showState(state) {
  for (const section of all("[data-view]")) section.hidden = section.dataset.view !== state.view;
  for (const link of all("[data-set-view]")) link.ariaCurrent = link.dataset.setView === state.view ? "page" : null;
  for (const each of all("[data-motor]")) {
    const unfiltered = "alone" in each.dataset ? motors[0].stem : "filtered" in each.dataset ? null : each.dataset.motor;
    each.hidden = each.dataset.motor !== (state.motor || unfiltered);
  }
  showFilter(state);
  sortMotors(all("[data-view]").find((each) => !each.hidden), state.sort);
  for (const input of all("input[type=number]")) input.value = state[input.name] ?? "";
  for (const box of all("input[name=unroll]")) box.checked = Boolean(state.unroll);
  for (const select of all("select")) {
    const options = [...select.options];
    const wanted = select.name === "motor" && state.view === "motor" ? (state.motor ?? motors[0].stem) : state[select.name];
    const chosen = options.find((each) => each.value === wanted) ?? options.find((each) => each.defaultSelected);
    select.selectedIndex = chosen?.index ?? 0;
  }
}

async function drawCharts(state) {
  for (const element of all("[data-chart]").filter((each) => !each.closest("[hidden]"))) {
    const { chart, of } = element.dataset;
    const dependsOn = JSON.stringify([element.clientWidth, ["ladder", "traces"].includes(chart) && state]);
    if (element.drawnFor === dependsOn) continue;
    element.drawnFor = dependsOn;
    if (typeof vegaEmbed === "undefined") sayInstead(element, "No chart: the chart library could not be bundled where this report was made.");
    else await DRAWERS[chart](element, state, motors.find(({ stem }) => stem === of));
  }
}

let drawing = Promise.resolve();
function refresh() {
  showState(readState());
  document.body.ariaBusy = "true";
  const latest = (drawing = drawing.then(() => drawCharts(readState())).catch(console.error));
  latest.then(() => latest === drawing && (document.body.ariaBusy = "false"));
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-set-view], [data-set-motor], [data-set-run], [data-show-all], [data-unzoom]");
  if (!control) return;
  event.preventDefault();
  const { setView, setMotor, setRun } = control.dataset;
  if (setMotor) go({ motor: setMotor === readState().motor && readState().view !== "motor" ? "" : setMotor });
  else if (setRun) go({ run: setRun });
  else if ("showAll" in control.dataset) go({ motor: "", view: readState().view.replace("motor", "overview") });
  else go(setView ? { view: setView } : { from: "", to: "" });
});
document.addEventListener("change", ({ target: { name, type, checked, value: typed } }) => {
  const value = type === "checkbox" && !checked ? "" : typed;
  const leavesTheMotor = name === "motor" && !value && readState().view === "motor";
  go({ [name]: value, ...(leavesTheMotor ? { view: "overview" } : {}) });
});
document.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", ({ oldURL }) => {
  const [was, now] = [Object.fromEntries(new URLSearchParams(new URL(oldURL).hash.slice(1))), readState()];
  if ((was.view ?? "overview") !== now.view) scrollTo(0, 0);
  document.querySelector(".vg-tooltip")?.classList.remove("visible");
  if (was.unroll !== now.unroll) unroll(now);
  refresh();
  if (now.run && was.run !== now.run) all("select[name=run]").find((each) => !each.closest("[hidden]"))?.focus();
});
addEventListener("resize", refresh);
document.addEventListener("toggle", ({ target }) => target.open && target.closest("td")?.scrollIntoView({ block: "nearest", inline: "nearest" }), true);

for (const control of all("header > [hidden]")) control.hidden = false;
prepareTables();
unroll(readState());
refresh();
