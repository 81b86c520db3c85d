// Sorting and filtering the rows that a page has. `?trades=-Profit` is a table's order.
"use strict";

const Tables = {
  text(cell) {
    return cell.textContent.replace(/\s+/g, " ").trim();
  },

  // A number, text, or null for what is undefined.
  key(cell) {
    if (!cell.classList.contains("number")) return this.text(cell);
    const value = parseFloat(cell.dataset.value ?? this.text(cell).replace(/[$,<]/g, ""));
    return Number.isNaN(value) ? null : value;
  },

  toggle(card, heading) {
    const was = heading.getAttribute("aria-sort");
    const highFirst = was ? was === "ascending" : heading.classList.contains("number");
    Address.set({ [card.dataset.name]: (highFirst ? "-" : "") + this.text(heading) });
    this.arrange(card);
  },

  arrange(card) {
    const order = Address.get(card.dataset.name) ?? "";
    const headings = [...card.querySelectorAll("th")];
    const column = headings.findIndex((each) => order && this.text(each) === order.replace(/^-/, ""));
    if (column < 0) return;
    const sign = order.startsWith("-") ? -1 : 1;
    for (const each of headings) each.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
    const body = card.querySelector("tbody");
    const rows = [...body.rows].filter((row) => !("skip" in row.dataset));
    const keyed = rows.map((row) => [this.key(row.cells[column]), row]);
    keyed.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
    });
    body.append(...keyed.map(([, row]) => row));
  },

  filter(input) {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of input.closest(".card").querySelectorAll("tbody tr")) {
      row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
    }
  },

  restore(main) {
    for (const card of main.querySelectorAll(".card:has(table)")) this.arrange(card);
    for (const input of main.querySelectorAll("[data-filter]")) {
      input.value = Address.get("filter") ?? "";
      this.filter(input);
    }
  },
};
