// Moving ROIs and drawing outlines. The server measures and renders; this only gathers the marks,
// in the image's own pixels, and swaps in the parts of the page that come back.

const MOST_POINTS = 1000;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const round = (value) => Math.round(value * 100) / 100;
const pointsOf = (polygon) => [...polygon.points].map(({ x, y }) => [round(x), round(y)]);
const setPoints = (polygon, points) => polygon.setAttribute("points", points.join(" "));

function boxOf(polygon) {
  const [[left, top], , [right, bottom]] = pointsOf(polygon);
  return { left, top, width: round(right - left), height: round(bottom - top) };
}

class Review {
  constructor(panel) {
    this.panel = panel;
    this.form = panel.querySelector("form.decide");
    this.alert = this.form.querySelector("[role=alert]");
    this.edits = JSON.parse(this.form.elements.edits.value);
    this.turn = 0;
    this.accepted = [...panel.querySelectorAll("[data-part]")].map((part) => part.cloneNode(true));
    this.form.addEventListener("change", () => (this.form.dataset.chosen = ""));
    this.form.addEventListener("submit", () => this.setBusy(true));
    for (const figure of panel.querySelectorAll("figure")) new Figure(figure, this);
  }

  // While the marks and the figures beside them disagree, nothing can be signed.
  setBusy(busy) {
    this.panel.ariaBusy = busy;
    this.form.querySelector("button").disabled = busy;
  }

  // An answer that is on its way no longer matches the marks.
  begin() {
    this.setBusy(true);
    clearTimeout(this.timer);
    return ++this.turn;
  }

  measureSoon() {
    this.begin();
    this.timer = setTimeout(() => this.measure(), 400);
  }

  async measure() {
    const turn = this.begin();
    const edits = JSON.stringify(this.edits);
    const { parts, problem } = await this.ask(edits);
    if (turn !== this.turn) return;
    if (parts) {
      this.accepted = parts;
      this.form.elements.edits.value = edits;
    }
    this.edits = JSON.parse(this.form.elements.edits.value);
    this.alert.textContent = problem ? `${problem} The change was undone.` : "";
    this.alert.hidden = !problem;
    this.show();
    this.setBusy(false);
  }

  async ask(edits) {
    const body = new URLSearchParams(new FormData(this.form));
    body.set("edits", edits);
    try {
      const headers = { Accept: "application/json" };
      const answer = await fetch(this.panel.dataset.try, { method: "POST", body, headers });
      if (!answer.ok) return { problem: (await answer.json()).detail };
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      return { parts: [...page.querySelectorAll("[data-part]")] };
    } catch {
      return { problem: "The node did not answer." };
    }
  }

  show() {
    const rois = () => [...this.panel.querySelectorAll(".roi")];
    const focused = rois().indexOf(document.activeElement);
    const fresh = new Map(this.accepted.map((part) => [part.dataset.part, part]));
    for (const part of this.panel.querySelectorAll("[data-part]")) {
      part.replaceWith(fresh.get(part.dataset.part).cloneNode(true));
    }
    rois()[focused]?.focus({ preventScroll: true });
    if ("chosen" in this.form.dataset) return;
    const { suggestion } = fresh.get("reading").dataset;
    for (const radio of this.form.elements.decision) radio.checked = radio.value === suggestion;
  }
}

class Figure {
  constructor(element, review) {
    Object.assign(this, { element, review, uid: element.dataset.uid, tool: null });
    this.svg = element.querySelector("svg.picture");
    this.size = this.svg.viewBox.baseVal;
    this.svg.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      if (this.tool) this.draw(event);
      else if (event.target.matches(".roi")) this.drag(event);
    });
    element.addEventListener("keydown", (event) => this.key(event));
    for (const button of element.querySelectorAll("[data-tool]")) {
      button.addEventListener("click", () => this.use(button.dataset.tool));
    }
  }

  marks() {
    return [...this.svg.querySelectorAll(".mark")];
  }

  place({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [clamp(x, 0, this.size.width), clamp(y, 0, this.size.height)];
  }

  follow(down, move, end) {
    const held = new AbortController();
    const { signal } = held;
    this.review.begin();
    this.svg.setPointerCapture(down.pointerId);
    this.svg.addEventListener("pointermove", (event) => move(this.place(event)), { signal });
    this.svg.addEventListener("lostpointercapture", () => {
      held.abort();
      end();
      this.review.measure();
    }, { signal });
  }

  moveRoi(roi, from, dx, dy) {
    const [[left, top], , [right, bottom]] = from;
    dx = clamp(Math.round(dx), -left, this.size.width - right);
    dy = clamp(Math.round(dy), -top, this.size.height - bottom);
    setPoints(roi, from.map(([x, y]) => [x + dx, y + dy]));
    if (dx || dy || this.uid in this.review.edits.rois) {
      this.review.edits.rois[this.uid] = this.marks().map(boxOf);
    }
  }

  drag(down) {
    const [roi, from, [x0, y0]] = [down.target, pointsOf(down.target), this.place(down)];
    this.follow(down, ([x, y]) => this.moveRoi(roi, from, x - x0, y - y0), () => {});
  }

  key(event) {
    if (event.key === "Escape") this.arm(null);
    if (!(event.key in ARROWS && event.target.matches(".roi"))) return;
    event.preventDefault();
    const step = this.size.width / (event.shiftKey ? 25 : 200);
    const [dx, dy] = ARROWS[event.key];
    this.moveRoi(event.target, pointsOf(event.target), dx * step, dy * step);
    this.review.measureSoon();
  }

  draw(down) {
    const kept = this.tool === "add" ? this.marks().map(pointsOf) : [];
    const path = [this.place(down).map(round)];
    const line = document.createElementNS(this.svg.namespaceURI, "polygon");
    line.classList.add("tracing");
    this.svg.querySelector(".marks").append(line);
    const move = ([x, y]) => {
      const [lastX, lastY] = path.at(-1);
      if (Math.hypot(x - lastX, y - lastY) < this.size.width / 300) return;
      path.push([round(x), round(y)]);
      setPoints(line, path);
    };
    this.follow(down, move, () => {
      // A stray click is no outline, and leaves the tool in hand.
      if (path.length < 3) return;
      const every = Math.ceil(path.length / MOST_POINTS);
      this.review.edits.outlines[this.uid] = [...kept, path.filter((_, index) => index % every === 0)];
      this.arm(null);
    });
  }

  arm(tool) {
    this.tool = tool;
    this.element.classList.toggle("drawing", tool !== null);
    for (const button of this.element.querySelectorAll("[data-tool][aria-pressed]")) {
      button.ariaPressed = button.dataset.tool === tool;
    }
  }

  use(tool) {
    if (tool === "redraw" || tool === "add") return this.arm(tool === this.tool ? null : tool);
    this.arm(null);
    for (const byImage of Object.values(this.review.edits)) delete byImage[this.uid];
    if (tool === "clear") this.review.edits.outlines[this.uid] = [];
    this.review.measure();
  }
}

for (const panel of document.querySelectorAll(".panel.editable")) new Review(panel);
