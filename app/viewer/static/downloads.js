// Tables and figures as files for a write-up.
"use strict";

const Downloads = {
  save(name, href) {
    const link = Object.assign(document.createElement("a"), { download: name, href });
    link.click();
  },

  saveText(name, text) {
    const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
    this.save(name, href);
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  },

  cells(card) {
    const kept = (each) => !("skip" in each.dataset) && !each.hidden;
    return [...card.querySelectorAll("tr")].filter(kept).map((row) => [...row.cells].filter(kept));
  },

  // Numbers are exact, with ratios as fractions.
  csv(card) {
    const field = (cell) => {
      if ("value" in cell.dataset) return cell.dataset.value;
      let text = Tables.text(cell);
      if (text === "-") return "";
      // A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
      if (/^[-=+@]/.test(text) && !/^[-+]?[\d.,]+%?$/.test(text)) text = `'${text}`;
      return `"${text.replaceAll('"', '""')}"`;
    };
    const lines = this.cells(card).map((row) => row.map(field).join(","));
    // Excel reads a file as UTF-8 only if it starts with a byte order mark.
    this.saveText(`${card.dataset.name}.csv`, `\ufeff${lines.join("\r\n")}\r\n`);
  },

  // Numbers are as they are shown. It needs the booktabs package.
  latex(card) {
    const named = {
      "\\": "\\textbackslash{}",
      "~": "\\textasciitilde{}",
      "^": "\\textasciicircum{}",
      "<": "\\textless{}",
      ">": "\\textgreater{}",
      "|": "\\textbar{}",
      "[": "{[}",
      "*": "{*}",
      "≥": "$\\geq$",
      "≤": "$\\leq$",
    };
    const escaped = (cell) =>
      Tables.text(cell).replace(/[\\~^<>|[*&%$#_{}≥≤]/g, (each) => named[each] ?? `\\${each}`);
    const [head, ...body] = this.cells(card);
    const line = (row) => `${row.map(escaped).join(" & ")} \\\\`;
    const sides = head.map((cell) => (cell.classList.contains("number") ? "r" : "l")).join("");
    const lines = [`\\begin{tabular}{${sides}}`, "\\toprule", line(head), "\\midrule"];
    lines.push(...body.map(line), "\\bottomrule", "\\end{tabular}", "");
    this.saveText(`${card.dataset.name}.tex`, lines.join("\n"));
  },

  async image(card, format) {
    const chart = card.querySelector(".chart");
    const size = { width: chart.clientWidth, height: chart.clientHeight };
    const options = { format, ...size, scale: format === "png" ? 3 : 1 };
    this.save(`${card.dataset.name}.${format}`, await Plotly.toImage(Figures.forExport(card), options));
  },
};
