// One picture: loading it, zooming and panning, and following the pointer over it.

import { clamp, distance } from "./geometry.js";

const MOST_ZOOM = 12;
const STEP = 1.5;
// In screen pixels: a press that moves less is a click.
const STEADY = 5;

export class Picture {
  /** Set by an editor. It returns true if it takes a press for itself. */
  onPress = () => false;
  /** Set by an editor, and given the point of a click in the image's own pixels. */
  onClick = () => {};

  constructor(figure) {
    this.figure = figure;
    this.uid = figure.dataset.uid;
    this.svg = figure.querySelector("svg.picture");
    this.plane = figure.querySelector(".plane");
    [this.usual, this.sharp] = figure.querySelectorAll("image");
    // The image's own size, and its size as it hangs, which may be turned.
    [this.columns, this.rows] = [this.usual.width.baseVal.value, this.usual.height.baseVal.value];
    ({ width: this.width, height: this.height } = this.svg.viewBox.baseVal);
    this.view = { left: 0, top: 0, zoom: 1 };
    this.usual.addEventListener("load", () => this.settle("loaded"));
    this.usual.addEventListener("error", () => this.settle("missing"));
    this.svg.addEventListener("pointerdown", (event) => {
      if (event.button === 0 && event.isPrimary && this.loaded && !this.onPress(event)) this.pan(event);
    });
    this.svg.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    const actions = {
      in: () => this.zoom(STEP),
      out: () => this.zoom(1 / STEP),
      enlarge: (button) => this.enlarge(button),
      load: () => this.load(`&again=${Date.now()}`),
    };
    for (const button of figure.querySelectorAll("[data-view]")) {
      button.addEventListener("click", () => actions[button.dataset.view](button));
    }
    this.load();
  }

  get loaded() {
    return this.figure.classList.contains("loaded");
  }

  get showsMarks() {
    return !this.figure.closest(".bare");
  }

  /** Screen pixels to an image pixel. */
  get scale() {
    return this.svg.getScreenCTM().a;
  }

  // Not in the page itself, so that neither event can come before its listener.
  load(suffix = "") {
    this.figure.classList.remove("missing");
    this.usual.setAttribute("href", this.usual.dataset.source + suffix);
  }

  settle(state) {
    this.figure.classList.add(state);
    this.figure.dispatchEvent(new Event("settled", { bubbles: true }));
  }

  sharpen() {
    this.sharp?.setAttribute("href", this.sharp.dataset.source);
    this.sharp = null;
  }

  enlarge(button) {
    button.setAttribute("aria-pressed", this.figure.classList.toggle("enlarged"));
    this.figure.scrollIntoView({ block: "nearest" });
    this.sharpen();
  }

  /** Where an event is, in the image's own pixels. */
  place(event) {
    const [x, y] = within(this.plane, event);
    return [clamp(x, 0, this.columns), clamp(y, 0, this.rows)];
  }

  /** A direction on the screen, along the image's own axes. */
  direction([x, y]) {
    const { a, b, c, d } = this.plane.getScreenCTM().inverse();
    return [(a * x + c * y) * this.scale, (b * x + d * y) * this.scale];
  }

  /** Calls move(event) until the press ends, then end(true), or end(false) if it is given up. */
  follow(down, move, end) {
    const held = new AbortController();
    const on = (target, kind, act) => target.addEventListener(kind, act, { signal: held.signal, capture: true });
    const finish = (completed) => {
      held.abort();
      end(completed);
    };
    const own = (act) => (event) => event.pointerId === down.pointerId && act(event);
    this.svg.setPointerCapture(down.pointerId);
    on(window, "pointermove", own(move));
    on(window, "pointerup", own(() => finish(true)));
    on(window, "pointercancel", own(() => finish(false)));
    on(window, "keydown", ({ key }) => key === "Escape" && finish(false));
  }

  pan(down) {
    const { left, top, zoom } = this.view;
    const [from, scale] = [[down.clientX, down.clientY], this.scale];
    let moved = false;
    const move = ({ clientX, clientY }) => {
      moved ||= distance(from, [clientX, clientY]) > STEADY;
      if (moved) this.show(left - (clientX - from[0]) / scale, top - (clientY - from[1]) / scale, zoom);
    };
    this.follow(down, move, (completed) => completed && !moved && this.onClick(this.place(down)));
  }

  // A plain wheel still scrolls the page past small pictures. A pinch comes as Ctrl and wheel.
  wheel(event) {
    if (!(event.ctrlKey || this.figure.classList.contains("enlarged"))) return;
    event.preventDefault();
    this.zoom(STEP ** clamp(-event.deltaY / 100, -1, 1), within(this.svg, event));
  }

  zoom(factor, about) {
    const { left, top, zoom } = this.view;
    const [x, y] = about ?? [left + this.width / zoom / 2, top + this.height / zoom / 2];
    const next = clamp(zoom * factor, 1, MOST_ZOOM);
    this.show(x - ((x - left) * zoom) / next, y - ((y - top) * zoom) / next, next);
  }

  show(left, top, zoom) {
    const [width, height] = [this.width / zoom, this.height / zoom];
    left = clamp(left, 0, this.width - width);
    top = clamp(top, 0, this.height - height);
    this.view = { left, top, zoom };
    this.svg.setAttribute("viewBox", `${left} ${top} ${width} ${height}`);
    if (this.figure.classList.toggle("zoomed", zoom > 1.001)) this.sharpen();
  }
}

function within(element, { clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(element.getScreenCTM().inverse());
  return [x, y];
}
