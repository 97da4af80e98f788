// An ultrasound image's outlines: tracing one, asking for one by a click, keeping and removing.

import { area, contains, distance, pointsOf, round, setPoints } from "./geometry.js";
import { byImage } from "./trial.js";

const MOST_POINTS = 1000;
// In screen pixels, about a ring 16 across. Anything less is a slip of the hand.
const LEAST_AREA = 200;

const adding = (field, mark) => (marks) => ({ ...marks, [field]: [...(marks[field] ?? []), mark] });
const removing = ({ field, index }) => (marks) => ({
  ...marks,
  [field]: marks[field].filter((_, place) => place !== Number(index)),
});

export class OutlineEditor {
  /** While a trace is awaited: { button, makeRoom }, which takes away what the trace replaces. */
  tool = null;

  constructor(picture, review) {
    Object.assign(this, { picture, review, trial: review.trial, figure: picture.figure });
    this.unedited = byImage(JSON.parse(this.figure.dataset.unedited))[picture.uid];
    picture.onPress = (down) => {
      if (this.tool) this.trace(down);
      return this.tool !== null;
    };
    picture.onClick = (point) => this.propose(point);
    this.figure.addEventListener("click", ({ target }) => {
      const button = target.closest("[data-tool]");
      if (button) this.use(button);
    });
  }

  change(alter, accepted) {
    this.trial.change(this.picture.uid, (marks) => alter(marks ?? this.unedited), accepted);
  }

  use(button) {
    const { tool, field, outline } = button.dataset;
    const wasArmed = this.tool?.button === button;
    // A lesion's place in its list holds only for the marks that are on the screen.
    if (field && this.trial.busy) return;
    this.review.disarm();
    if (tool === "accept") return this.review.acceptProposal();
    this.review.discardProposal();
    if (tool === "remove") this.change(removing(button.dataset));
    if (tool === "include") this.change(adding("kept", JSON.parse(outline)));
    if (tool === "redraw" && !wasArmed) this.arm(button, removing(button.dataset));
    if (tool === "add" && !wasArmed) this.arm(button);
    if (tool === "trace-instead") this.arm(this.figure.querySelector("[data-tool=add]"));
  }

  arm(button, makeRoom = (marks) => marks) {
    this.review.viewer.showMarks(true);
    this.tool = { button, makeRoom };
    button.setAttribute("aria-pressed", true);
    this.figure.classList.add("drawing");
  }

  disarm() {
    this.tool?.button.setAttribute("aria-pressed", false);
    this.tool = null;
    this.figure.classList.remove("drawing");
  }

  trace(down) {
    const { picture, tool } = this;
    const path = [picture.place(down).map(round)];
    const line = document.createElementNS(picture.svg.namespaceURI, "polygon");
    line.classList.add("tracing");
    picture.svg.querySelector(".marks").append(line);
    const release = this.trial.hold();
    const move = (event) => {
      const point = picture.place(event).map(round);
      if (distance(point, path.at(-1)) * picture.scale < 2) return;
      path.push(point);
      setPoints(line, path);
    };
    picture.follow(down, move, (completed) => {
      const wanted = completed && this.tool === tool;
      if (wanted && area(path) * picture.scale ** 2 >= LEAST_AREA) {
        const every = Math.ceil(path.length / MOST_POINTS);
        const add = adding("outlines", path.filter((_, index) => index % every === 0));
        this.disarm();
        this.change((marks) => add(tool.makeRoom(marks)));
      } else {
        line.remove();
        if (wanted) this.review.refused("That is too small for an outline. Trace all round the lesion, zoomed in if need be.");
      }
      release();
    });
  }

  propose(point) {
    const hit = (selector) => [...this.figure.querySelectorAll(selector)].find((each) => contains(pointsOf(each), point));
    if (this.trial.busy || !this.picture.showsMarks || hit(".outline")) return;
    const doubtful = hit(".doubtful")?.dataset.outline;
    this.review.disarm();
    this.review.discardProposal();
    const [field, mark] = doubtful ? ["kept", JSON.parse(doubtful)] : ["clicks", point.map(round)];
    this.change(adding(field, mark), (before, after) => {
      // She may have traced another outline while this one was on its way.
      const undo = (marks) => (marks === after ? before : marks && removing({ field, index: marks[field].indexOf(mark) })(marks));
      this.review.propose(this.picture, undo);
    });
  }
}
