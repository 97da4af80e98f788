// Unsigned work, kept in the tab across a reload or a new login. It holds no patient's name or id.

export class Draft {
  constructor(panel, pictures, resultId) {
    const { user } = document.documentElement.dataset;
    this.key = `draft ${user} ${panel.dataset.try} ${panel.id}`;
    this.stamps = Object.fromEntries(pictures.map(({ uid, figure }) => [uid, figure.dataset.stamp]));
    this.resultId = resultId;
  }

  /** marks is a list of [uid, its marks or null]. */
  save(marks, choices) {
    const { stamps, resultId } = this;
    sessionStorage.setItem(this.key, JSON.stringify({ marks, choices, stamps, resultId }));
  }

  drop() {
    sessionStorage.removeItem(this.key);
  }

  /** Marks hold for the pictures that they were made on, and choices for that very result. */
  load() {
    const draft = JSON.parse(sessionStorage.getItem(this.key));
    if (!draft) return null;
    return {
      marks: draft.marks.filter(([uid]) => draft.stamps[uid] === this.stamps[uid]),
      choices: draft.resultId === this.resultId ? draft.choices : null,
    };
  }
}
