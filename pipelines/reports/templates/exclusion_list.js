// The study's ticked scans, and the file for --exclude that they make.

const SCOPES = ["the analysis it is ticked in", "every analysis"];

// Going through a large study takes days, so the browser keeps the ticks where it may. Each has
// its own key, so that no tab writes back a list that another tab has changed meanwhile.
class ExclusionList {
  // An entry is [participant, session, analysis, reason]. Those that a model used are fixed.
  constructor(holder) {
    this.fixed = dataOf(holder);
    this.prefix = `morphosphere/${holder.dataset.study}/`;
    this.kept = new Map();
    this.onchange = [];
    this.count = element("span");
    const scopes = menu("Leave each out of", SCOPES, (index) => this.keep("scope", SCOPES[index]));
    this.scope = scopes.querySelector("select");
    holder.append(
      button("Save exclusion list", () => this.save()),
      this.count,
      scopes,
      button("Untick all", () => this.clear()),
    );
    addEventListener("storage", ({ key }) => {
      if (key === null || key.startsWith(this.prefix)) this.recallSoon();
    });
    // After Back, the browser restores the controls as they were, once this event is over.
    addEventListener("pageshow", () => this.recallSoon());
    this.recall();
  }

  // One click in another tab may tick thousands.
  recallSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.recall(), 20);
  }

  recall() {
    try {
      const own = Object.entries(localStorage).filter(([key]) => key.startsWith(this.prefix));
      if (!this.forgets) this.kept = new Map(own.map(([key, text]) => [key.slice(this.prefix.length), text]));
    } catch {
      this.forgets = true;
    }
    this.changed();
  }

  // A scan's key holds its reason, and null unticks it.
  keep(key, text) {
    if (text === null) this.kept.delete(key);
    else this.kept.set(key, text);
    try {
      if (text === null) localStorage.removeItem(this.prefix + key);
      else localStorage.setItem(this.prefix + key, text);
    } catch {
      this.forgets = true;
    }
  }

  ticked() {
    return [...this.kept.keys()].filter((key) => key !== "scope").sort();
  }

  changed() {
    const fixed = this.fixed.length ? `, and ${this.fixed.length} from --exclude` : "";
    const warning = this.forgets ? " (this browser will forget the ticks)" : "";
    this.count.textContent = `${this.ticked().length} ticked${fixed}${warning}`;
    this.scope.value = this.kept.get("scope") ?? SCOPES[0];
    for (const redraw of this.onchange) redraw();
  }

  clear() {
    this.recall();
    if (!confirm(`Forget ${this.ticked().length} tick(s) and their reasons?`)) return;
    for (const key of this.ticked()) this.keep(key, null);
    this.changed();
  }

  save() {
    this.recall();
    const everywhere = this.scope.value === SCOPES[1];
    const ticked = this.ticked().map((key) => {
      const [participant, session, analysis] = JSON.parse(key);
      return [participant, session, everywhere ? null : analysis, this.kept.get(key)];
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
