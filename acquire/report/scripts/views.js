// The address holds the view, the motor and the zoom. Every control changes the address, and the page follows it.

const DRAWERS = { ladder: drawLadder, runs: drawRuns, rounds: drawRounds, physics: drawPhysics, traces: drawTraces };
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function readState() {
  const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!all("[data-view]").some((each) => each.dataset.view === state.view)) state.view = "overview";
  if (!motors.some(({ stem }) => stem === state.motor)) delete state.motor;
  return state;
}

function go(changes) {
  const anotherRun = "motor" in changes ? { run: "", from: "", to: "" } : "run" in changes ? { from: "", to: "" } : {};
  location.hash = new URLSearchParams(Object.entries({ ...readState(), ...anotherRun, ...changes }).filter(([, value]) => value));
}

function showState(state) {
  for (const section of all("[data-view]")) section.hidden = section.dataset.view !== state.view;
  for (const link of all("[data-set-view]")) link.ariaCurrent = link.dataset.setView === state.view ? "page" : null;
  for (const each of all("[data-motor]")) {
    const wanted = state.motor ?? ("alone" in each.dataset ? motors[0].stem : each.dataset.motor);
    each.hidden = each.dataset.motor !== wanted;
  }
  for (const input of all("input")) input.value = state[input.name] ?? "";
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
    const dependsOn = JSON.stringify([element.clientWidth, colour("ink"), ["ladder", "traces"].includes(chart) && state]);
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
  const control = event.target.closest("[data-set-view], [data-set-motor], [data-unzoom]");
  if (!control) return;
  event.preventDefault();
  const { setView, setMotor } = control.dataset;
  if (setMotor) go({ motor: setMotor === readState().motor && readState().view !== "motor" ? "" : setMotor });
  else go(setView ? { view: setView } : { from: "", to: "" });
});
document.addEventListener("change", ({ target: { name, value } }) => {
  const leavesTheMotor = name === "motor" && !value && readState().view === "motor";
  go({ [name]: value, ...(leavesTheMotor ? { view: "overview" } : {}) });
});
document.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", ({ oldURL }) => {
  const [was, now] = [Object.fromEntries(new URLSearchParams(new URL(oldURL).hash.slice(1))), readState()];
  if ((was.view ?? "overview") !== now.view || was.run !== now.run) scrollTo(0, 0);
  refresh();
  if (now.run && was.run !== now.run) all("select[name=run]").find((each) => !each.closest("[hidden]"))?.focus();
});
addEventListener("resize", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);

for (const control of all("header > [hidden]")) control.hidden = false;
makeSortable();
refresh();
