// The ticked scans of all tables in a page, and the file for --exclude that they make.

class ExclusionList {
  // An entry is [participant, session, analysis, reason]. Those that a model used are fixed.
  constructor(holder) {
    this.fixed = dataOf(holder);
    this.ticks = new Map(this.recall());
    this.everywhere = false;
    this.onclear = [];
    this.count = element("span");
    const scopes = ["the analysis it is ticked in", "every analysis"];
    holder.append(
      button("Save exclusion list", () => this.save()),
      this.count,
      menu("Leave each out of", scopes, (index) => (this.everywhere = index === 1)),
      button("Untick all", () => this.clear()),
    );
    this.changed();
  }

  // Going through a large study takes days, so the browser keeps the ticks where it may.
  recall() {
    try {
      return JSON.parse(localStorage.getItem(location.pathname)) ?? [];
    } catch {
      return [];
    }
  }

  changed() {
    const kept = this.fixed.length ? `, and ${this.fixed.length} from --exclude` : "";
    this.count.textContent = `${this.ticks.size} ticked${kept}`;
    try {
      localStorage.setItem(location.pathname, JSON.stringify([...this.ticks]));
    } catch {
      this.count.append(" (this browser will forget the ticks)");
    }
  }

  clear() {
    if (!confirm(`Forget ${this.ticks.size} tick(s) and their reasons?`)) return;
    this.ticks.clear();
    this.changed();
    for (const redraw of this.onclear) redraw();
  }

  save() {
    const ticked = [...this.ticks.keys()].sort().map((key) => {
      const [participant, session, analysis] = JSON.parse(key);
      return [participant, session, this.everywhere ? null : analysis, this.ticks.get(key)];
    });
    const header = ["participant_id", "session_id", "analysis", "reason"];
    const rows = [...this.fixed, ...ticked].map(([who, session, analysis, reason]) => [
      who, session, analysis ?? "all", reason,
    ]);
    const lines = new Set([header, ...rows].map((row) => `${row.map(cellText).join("\t")}\n`));
    download(new Blob([...lines], { type: "text/tab-separated-values" }), "exclude.tsv");
  }
}

// One cell on one line, which a spreadsheet will not take for a formula.
function cellText(cell) {
  const text = (cell ?? "").replace(/[\s\p{Cc}]+/gu, " ").trim().replace(/^[-=+@]/, "'$&");
  return text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text || "n/a";
}
