// A reader's unsigned marks. The node measures and renders them; this sends each change in turn,
// on top of those that were accepted, and swaps in the parts of the page that come back.

import { post } from "./node.js";

const FIELDS = ["rois", "outlines", "kept", "clicks"];

/** Edits as the node has them, by field and then image, turned to { uid: { field: marks } }. */
export function byImage(edits) {
  const marks = {};
  for (const field of FIELDS) {
    for (const [uid, list] of Object.entries(edits[field])) (marks[uid] ??= {})[field] = list;
  }
  return marks;
}

function byField(marks) {
  const edits = Object.fromEntries(FIELDS.map((field) => [field, {}]));
  for (const [uid, onImage] of Object.entries(marks)) {
    for (const [field, list] of Object.entries(onImage)) edits[field][uid] = list;
  }
  return edits;
}

export class Trial {
  holds = 0;
  answered = false;
  queue = Promise.resolve();

  /** The listener's changed() and refused(problem) are called as things happen. */
  constructor(panel, form, listener) {
    Object.assign(this, { panel, form, listener });
    this.signed = this.marks = byImage(JSON.parse(form.elements.edits.value));
    this.parts = [...panel.querySelectorAll("[data-part]")].map((part) => part.cloneNode(true));
  }

  /** While it is, the marks on the screen and the figures beside them may disagree. */
  get busy() {
    return this.holds > 0;
  }

  /** The images whose marks differ from those that the page came with. */
  get touched() {
    const uids = new Set([...Object.keys(this.signed), ...Object.keys(this.marks)]);
    return [...uids].filter((uid) => JSON.stringify(this.signed[uid]) !== JSON.stringify(this.marks[uid]));
  }

  /** Keeps the page as it is until the returned function is called. */
  hold() {
    this.holds += 1;
    this.listener.changed();
    return () => {
      this.holds -= 1;
      if (!this.busy && this.answered) this.show();
      this.listener.changed();
    };
  }

  /** alter(marks) gives an image's new marks, or nothing for the software's own. */
  change(uid, alter, accepted = () => {}) {
    const release = this.hold();
    this.queue = this.queue.then(async () => {
      const { [uid]: before, ...marks } = this.marks;
      const after = alter(before);
      if (after) marks[uid] = after;
      if (await this.measure(marks)) accepted(before, after);
      this.answered = true;
      release();
    });
  }

  async measure(marks) {
    const body = new URLSearchParams(new FormData(this.form));
    body.set("edits", JSON.stringify(byField(marks)));
    const { answer, problem } = await post(this.panel.dataset.try, body);
    if (problem) {
      this.listener.refused(`${problem} The change was undone.`);
      return false;
    }
    const page = new DOMParser().parseFromString(answer, "text/html");
    this.parts = [...page.querySelectorAll("[data-part]")];
    this.marks = marks;
    this.form.elements.edits.value = body.get("edits");
    return true;
  }

  show() {
    this.answered = false;
    const rois = () => [...this.panel.querySelectorAll(".roi")];
    const focused = rois().indexOf(document.activeElement);
    const fresh = new Map(this.parts.map((part) => [part.dataset.part, part]));
    for (const part of this.panel.querySelectorAll("[data-part]")) {
      part.replaceWith(fresh.get(part.dataset.part).cloneNode(true));
    }
    rois()[focused]?.focus({ preventScroll: true });
  }
}
