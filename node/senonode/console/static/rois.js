// Moving a mammogram's ROIs, by pointer or by the arrow keys.

import { clamp, pointsOf, round, setPoints } from "./geometry.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAUSE_MS = 400;

function boxOf(polygon) {
  const [[left, top], , [right, bottom]] = pointsOf(polygon);
  return { left, top, width: round(right - left), height: round(bottom - top) };
}

export class RoiEditor {
  constructor(picture, review) {
    Object.assign(this, { picture, trial: review.trial });
    picture.onPress = (down) => {
      const taken = picture.showsMarks && down.target.matches(".roi");
      if (taken) this.drag(down);
      return taken;
    };
    picture.figure.addEventListener("keydown", (event) => this.nudge(event));
  }

  move(roi, from, dx, dy) {
    const [[left, top], , [right, bottom]] = from;
    dx = clamp(Math.round(dx), -left, this.picture.columns - right);
    dy = clamp(Math.round(dy), -top, this.picture.rows - bottom);
    setPoints(roi, from.map(([x, y]) => [x + dx, y + dy]));
  }

  measure() {
    const rois = [...this.picture.svg.querySelectorAll(".roi")].map(boxOf);
    this.trial.change(this.picture.uid, () => ({ rois }));
  }

  drag(down) {
    const { picture } = this;
    const [roi, from, [x0, y0]] = [down.target, pointsOf(down.target), picture.place(down)];
    const release = this.trial.hold();
    let moved = false;
    const move = (event) => {
      const [x, y] = picture.place(event);
      // The hand that selects an ROI is seldom quite still.
      moved ||= Math.hypot(x - x0, y - y0) * picture.scale > 3;
      if (moved) this.move(roi, from, x - x0, y - y0);
    };
    picture.follow(down, move, (completed) => {
      if (completed && moved) this.measure();
      else setPoints(roi, from);
      roi.focus({ preventScroll: true });
      release();
    });
  }

  nudge(event) {
    if (!(event.key in ARROWS && event.target.matches(".roi"))) return;
    event.preventDefault();
    const step = this.picture.columns / (event.shiftKey ? 25 : 200);
    const [dx, dy] = this.picture.direction(ARROWS[event.key]);
    this.move(event.target, pointsOf(event.target), dx * step, dy * step);
    this.release ??= this.trial.hold();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.measure();
      this.release();
      this.release = null;
    }, PAUSE_MS);
  }
}
