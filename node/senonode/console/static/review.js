// One topic under review: its marks and choices, when it may be signed, and the signing.

import { Choices } from "./choices.js";
import { Draft } from "./drafts.js";
import { post } from "./node.js";
import { OutlineEditor } from "./outlines.js";
import { RoiEditor } from "./rois.js";
import { Trial } from "./trial.js";

const EDITORS = { density: RoiEditor, lesion: OutlineEditor };

export class Review {
  /** The outline from a click that awaits her word: { picture, undo }. */
  proposal = null;
  signing = false;

  /** leave(place) goes to another page with no question about unsigned work. */
  constructor(panel, viewer, leave) {
    Object.assign(this, { panel, viewer, leave });
    this.form = panel.querySelector("form.decide");
    this.choices = new Choices(this.form);
    this.trial = new Trial(panel, this.form, this);
    this.draft = new Draft(panel, viewer.pictures, this.form.elements.result.value);
    this.editors = viewer.pictures.map((picture) => new EDITORS[panel.id](picture, this));
    panel.addEventListener("settled", () => this.changed());
    panel.addEventListener("input", () => viewer.marks.checked || this.disarm());
    panel.addEventListener("pointerdown", ({ target }) => this.form.contains(target) || this.refused(""));
    this.form.addEventListener("change", () => this.changed());
    panel.addEventListener("click", ({ target }) => {
      if (target.matches("[data-reset]")) this.reset(target.closest("figure").dataset.uid);
      if (target.matches("[data-reload]")) leave();
      if (target.matches("[data-discard]")) this.startAfresh();
    });
    this.restore();
    this.changed();
  }

  get touched() {
    return this.choices.touched || this.trial.touched.length > 0;
  }

  get wanted() {
    return this.panel.classList.contains("wanted");
  }

  /** Why it cannot be signed just now, if it cannot. */
  get obstacle() {
    if (this.panel.querySelector("figure.missing")) return "A picture could not be loaded.";
    if (!this.viewer.pictures.every((picture) => picture.loaded)) return "The pictures are loading…";
    if (this.signing) return "Signing…";
    if (this.trial.busy) return "Measuring…";
    return this.proposal ? "Accept, redraw or discard the new outline first." : "";
  }

  changed() {
    const { obstacle } = this;
    this.panel.setAttribute("aria-busy", this.trial.busy);
    this.form.querySelector(".obstacle").textContent = obstacle;
    for (const button of this.form.querySelectorAll("[name=then]")) button.disabled = Boolean(obstacle);
    if (this.trial.busy || this.proposal || this.signing) return;
    const marks = this.trial.touched.map((uid) => [uid, this.trial.marks[uid] ?? null]);
    if (this.touched) this.draft.save(marks, this.choices.values);
    else this.draft.drop();
  }

  refused(problem, outdated = false) {
    const alert = this.form.querySelector("[role=alert]");
    alert.querySelector("span").textContent = problem;
    alert.querySelector("[data-reload]").hidden = !outdated;
    alert.hidden = !problem;
  }

  restore() {
    const draft = this.draft.load();
    if (!draft) return;
    if (draft.choices) this.choices.values = draft.choices;
    for (const [uid, marks] of draft.marks) this.trial.change(uid, () => marks);
    const note = this.form.querySelector(".restored");
    note.querySelector("span").textContent = draft.choices
      ? "Your unsigned work is restored."
      : "The study has changed. Your marks on the same pictures are restored; choose again.";
    note.hidden = false;
  }

  startAfresh() {
    this.draft.drop();
    this.leave();
  }

  reset(uid) {
    this.disarm();
    this.discardProposal();
    this.trial.change(uid, () => null);
  }

  disarm() {
    for (const editor of this.editors) editor.disarm?.();
  }

  propose(picture, undo) {
    this.proposal = { picture, undo };
    picture.figure.classList.add("proposing");
  }

  acceptProposal() {
    this.proposal?.picture.figure.classList.remove("proposing");
    this.proposal = null;
    this.changed();
  }

  discardProposal() {
    if (!this.proposal) return;
    const { picture, undo } = this.proposal;
    this.trial.change(picture.uid, undo);
    this.acceptProposal();
  }

  /** then is "next" or "stay". */
  async sign(then) {
    if (this.obstacle) return;
    if (!this.choices.complete) return this.refused(this.form.dataset.incomplete);
    const body = new URLSearchParams(new FormData(this.form));
    body.set("then", then);
    this.signing = true;
    this.changed();
    const { answer, problem, status } = await post(this.form.action, body);
    if (problem) {
      this.signing = false;
      // Without an answer, the signature may have been recorded all the same.
      this.refused(status ? problem : `${problem} Reload to see whether it was signed.`, status !== 400);
      return this.changed();
    }
    this.draft.drop();
    this.leave(JSON.parse(answer).place);
  }
}
