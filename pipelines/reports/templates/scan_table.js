// A table of scans. Only one page of rows is in the document, so any study sorts at once.

const PAGE_ROWS = 100;
const NATURAL = new Intl.Collator("en", { numeric: true });

class ScanTable {
  constructor(holder, list) {
    const { analysis, ending, columns, rows } = dataOf(holder);
    Object.assign(this, { list, text: "", choice: 0, page: 0, sorting: null });
    this.rows = rows.map(([who, session, verdict, findings, values, outliers], rank) => {
      const label = session ? `${who}_${session}` : who;
      findings = findings.map((text) => text[0].toUpperCase() + text.slice(1));
      return {
        label, verdict, findings, values, outliers, rank,
        key: JSON.stringify([who, session, analysis]),
        link: `${who}.html#${label}${ending}`,
        words: [label, verdict, ...findings].join(" ").toLowerCase(),
      };
    });
    this.formats = columns.map(([, digits]) => {
      const style = { minimumFractionDigits: digits, maximumFractionDigits: digits };
      return new Intl.NumberFormat("en", style).format;
    });
    this.body = element("tbody");
    const table = element("table", {}, this.head(columns), this.body);
    this.frame = element("div", { className: "scrolling" }, table);
    holder.append(this.controls(), this.frame);
    list.onchange.push(() => this.shown.forEach((row) => row.update()));
    addEventListener("beforeprint", () => this.show(this.rows.length, 0));
    addEventListener("afterprint", () => this.show());
    this.show();
  }

  controls() {
    const search = element("input", { type: "search", placeholder: "ID or finding" });
    search.oninput = () => this.change({ text: search.value.trim().toLowerCase() });
    const choices = ["all scans", "those with findings", "those ticked"];
    this.earlier = button("Previous", () => this.change({ page: this.page - 1 }));
    this.later = button("Next", () => this.change({ page: this.page + 1 }));
    this.place = element("output");
    return element(
      "div", { className: "controls" },
      element("label", {}, "Find ", search),
      menu("Show", choices, (choice) => this.change({ choice })),
      button("Tick all found", () => this.tick(this.found(), true)),
      this.earlier, this.later, this.place,
    );
  }

  head(columns) {
    const heading = (title, className, compare) => {
      const cell = element("th", { className, scope: "col" });
      cell.append(button(title, () => this.sort(cell, compare)));
      return cell;
    };
    const byValue = (index) => ({ values: a }, { values: b }, sign) =>
      (a[index] === null) - (b[index] === null) || sign * (a[index] - b[index]);
    this.sorting = heading("Status", "text", (a, b, sign) => sign * (a.rank - b.rank));
    this.sorting.ariaSort = "ascending";
    const titles = element(
      "tr", {},
      heading("Exclude · Scan", "text", (a, b, sign) => sign * NATURAL.compare(a.label, b.label)),
      this.sorting,
      element("th", { className: "text", scope: "col" }, "Findings"),
      ...columns.map(([title], index) => heading(title, "", byValue(index))),
    );
    const medians = columns.map(([, , median], index) => this.formats[index](median));
    const cells = ["Median", "", "", ...medians].map((text) => element("td", {}, text));
    return element("thead", {}, titles, element("tr", {}, ...cells));
  }

  sort(cell, compare) {
    const sign = cell.ariaSort === "ascending" ? -1 : 1;
    this.sorting.ariaSort = null;
    this.sorting = cell;
    cell.ariaSort = sign > 0 ? "ascending" : "descending";
    this.rows.sort((a, b) => compare(a, b, sign) || a.rank - b.rank);
    this.change({});
  }

  change(state) {
    Object.assign(this, { page: 0 }, state);
    this.show();
    this.frame.scrollTop = 0;
  }

  found() {
    const passes = [() => true, (row) => row.findings.length, (row) => this.isTicked(row)];
    return this.rows.filter((row) => passes[this.choice](row) && row.words.includes(this.text));
  }

  isTicked(row) {
    return row.verdict === "excluded" || this.list.kept.has(row.key);
  }

  tick(rows, wanted) {
    for (const row of rows) {
      if (!wanted) this.list.keep(row.key, null);
      else if (!this.isTicked(row)) this.list.keep(row.key, row.findings.join(" "));
    }
    this.list.changed();
  }

  show(count = PAGE_ROWS, first = this.page * PAGE_ROWS) {
    const found = this.found();
    this.shown = found.slice(first, first + count);
    this.body.replaceChildren(...this.shown.map((row) => this.line(row)));
    const last = first + this.shown.length;
    this.place.value = last ? `${first + 1} to ${last} of ${found.length}` : "No scan matches.";
    this.earlier.disabled = !first;
    this.later.disabled = last >= found.length;
    this.earlier.hidden = this.later.hidden = this.rows.length <= PAGE_ROWS;
  }

  line(row) {
    const box = element("input", { type: "checkbox", ariaLabel: `Exclude ${row.label}` });
    box.disabled = row.verdict === "excluded";
    box.onchange = () => this.tick([row], box.checked);
    const reason = element("input", { placeholder: "Reason", ariaLabel: `Reason for ${row.label}` });
    reason.oninput = () => this.list.keep(row.key, reason.value);
    row.update = () => {
      box.checked = this.isTicked(row);
      reason.hidden = !this.list.kept.has(row.key);
      reason.value = this.list.kept.get(row.key) ?? "";
    };
    row.update();
    const link = element("a", { href: `./${row.link}`, target: "_blank" }, row.label);
    const findings = row.findings.map((text) => element("div", {}, text));
    const values = row.values.map((value, index) => {
      const className = row.outliers.includes(index) ? "outlier" : "";
      return element("td", { className }, value === null ? "n/a" : this.formats[index](value));
    });
    return element(
      "tr", {},
      element("th", { scope: "row" }, box, " ", link),
      element("td", { className: `text verdict ${row.verdict}` }, row.verdict),
      element("td", { className: "text findings" }, ...findings, reason),
      ...values,
    );
  }
}

for (const bar of document.querySelectorAll(".saving")) {
  const list = new ExclusionList(bar);
  for (const holder of document.querySelectorAll(".scans")) new ScanTable(holder, list);
}
