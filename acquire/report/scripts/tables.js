// Sorting any table by any column.

function sortKey(cell) {
  const text = (cell.querySelector(".value") ?? cell).textContent.trim().replace("−", "-").replace("∞", "Infinity");
  return /^(-?[\d.]+(e[-+]?\d+)?|Infinity)(\s|$)/.test(text) && !/^\d{4}-/.test(text) ? parseFloat(text) : text;
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...table.tBodies[0].rows].map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
  keyed.sort(([one], [other]) => {
    if (typeof one !== typeof other) return typeof one === "number" ? -1 : 1; // What has no figure stays last.
    return sign * (typeof one === "number" ? one - other : one.localeCompare(other, "en", { numeric: true }));
  });
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

function makeSortable() {
  for (const heading of document.querySelectorAll("thead th:not(:empty)")) {
    const button = document.createElement("button");
    button.ariaLabel = `Sort by ${heading.textContent}`;
    if (!heading.querySelector("a")) button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
}
