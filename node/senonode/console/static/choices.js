// The reader's categories. Only her own click or key ever changes one.

export class Choices {
  constructor(form) {
    this.form = form;
    this.rows = [...form.querySelectorAll("fieldset")];
    this.signed = this.values;
    this.point(this.rows.find((row) => !row.querySelector(":checked")) ?? this.rows[0]);
    // Left on a choice, the focus would let an arrow key that is meant to scroll pick its neighbour.
    form.addEventListener("click", ({ target, detail }) => {
      if (detail && target.closest("fieldset")) form.focus({ preventScroll: true });
    });
    form.addEventListener("change", ({ target }) => {
      this.last = target.closest("fieldset");
      this.point(this.rows[(this.rows.indexOf(this.last) + 1) % this.rows.length]);
    });
  }

  get values() {
    return this.rows.map((row) => row.querySelector(":checked")?.value ?? null);
  }

  set values(values) {
    this.rows.forEach((row, index) => {
      for (const radio of row.querySelectorAll("input")) radio.checked = radio.value === values[index];
    });
  }

  get complete() {
    return !this.values.includes(null);
  }

  get touched() {
    return this.values.join() !== this.signed.join();
  }

  /** Shows which breast the next key is for. */
  point(row) {
    this.row = row;
    for (const each of this.rows) each.classList.toggle("current", each === row && this.rows.length > 1);
  }

  /** Chooses by a key, and returns whether there is such a choice. */
  press(key, row = this.row) {
    const radio = [...row.querySelectorAll("input")].find(({ value }) => value === key);
    if (!radio) return false;
    radio.checked = true;
    this.form.focus({ preventScroll: true });
    radio.dispatchEvent(new Event("change", { bubbles: true }));
    return true;
  }

  /** A, B or C right after a 4. */
  subdivide(key) {
    const chosen = this.last?.querySelector(":checked")?.value;
    return chosen === "4" && this.press(`4${key.toUpperCase()}`, this.last);
  }
}
