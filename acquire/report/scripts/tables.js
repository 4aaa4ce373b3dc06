// Sorting: a table of motors by any of its rows, and any other table by any column.

function sortKey(cell) {
  const text = (cell.querySelector(".value") ?? cell).textContent.trim().replace("−", "-").replace("∞", "Infinity");
  return /^(-?[\d.]+(e[-+]?\d+)?|Infinity)(\s|$)/.test(text) && !/^\d{4}-/.test(text) ? parseFloat(text) : text;
}

// What has no figure stays last.
const inOrder = (sign) => ([one], [other]) => {
  if (typeof one !== typeof other) return typeof one === "number" ? -1 : 1;
  return sign * (typeof one === "number" ? one - other || 0 : one.localeCompare(other, "en", { numeric: true }));
};

function sortRows(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...table.tBodies[0].rows].map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
  table.tBodies[0].append(...keyed.sort(inOrder(sign)).map(([, row]) => row));
}

// `sort` names a row of the view that is shown, with a minus for the largest first.
function sortMotors(section, sort = "") {
  const rows = [...section.querySelectorAll("[data-figure]")];
  const [sign, chosen] = [sort.startsWith("-") ? -1 : 1, rows.find((row) => row.dataset.figure === sort.replace(/^-/, ""))];
  for (const row of rows) row.cells[0].ariaSort = row !== chosen ? null : sign > 0 ? "ascending" : "descending";
  const cellOf = (row, stem) => [...row.cells].find((cell) => cell.dataset.motor === stem);
  const keyed = motors.map(({ stem }) => [chosen ? sortKey(cellOf(chosen, stem)) : 0, stem]).sort(inOrder(sign));
  for (const row of section.querySelectorAll(".by-motor tr")) {
    const cells = keyed.map(([, stem]) => cellOf(row, stem));
    if (cells.some((cell, at) => cell.cellIndex !== at + 1)) row.append(...cells);
  }
}

function addButton(heading, onClick) {
  const button = Object.assign(document.createElement("button"), { ariaLabel: `Sort by ${heading.textContent}`, onclick: onClick });
  button.append(...heading.childNodes);
  heading.append(button);
}

function prepareTables() {
  for (const table of document.querySelectorAll(".scroll > table")) {
    // On a phone the cells are stacked, and each shows its heading.
    const headings = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
    for (const cell of table.querySelectorAll(":scope > tbody > tr > td")) cell.dataset.heading = headings[cell.cellIndex];
    table.classList.add("stacks");
  }
  for (const heading of document.querySelectorAll("table:not(.by-motor) > thead th:not(:empty)")) addButton(heading, () => sortRows(heading));
  for (const { cells, dataset } of document.querySelectorAll("[data-figure]")) {
    addButton(cells[0], () => go({ sort: (readState().sort === dataset.figure ? "-" : "") + dataset.figure }));
  }
}
