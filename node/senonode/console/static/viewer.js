// How one topic's pictures are shown. Nothing here changes a result.

import { Picture } from "./picture.js";

export class Viewer {
  constructor(element) {
    this.element = element;
    this.marks = element.querySelector("[name=marks]");
    this.pictures = [...element.querySelectorAll("figure:has(.picture)")].map((each) => new Picture(each));
    element.addEventListener("input", () => this.update());
  }

  showMarks(shown) {
    if (!this.marks) return;
    this.marks.checked = shown;
    this.marks.dispatchEvent(new Event("input", { bubbles: true }));
  }

  update() {
    const value = (name) => Number(this.element.querySelector(`[name=${name}]`).value);
    const [brightness, contrast] = [value("brightness"), value("contrast")];
    // An SVG filter, because WebKit applies no CSS filter inside an SVG.
    const filter = this.element.querySelector("filter");
    for (const channel of filter.querySelectorAll("[type=linear]")) {
      channel.setAttribute("slope", brightness * contrast);
      channel.setAttribute("intercept", (1 - contrast) / 2);
    }
    const plain = brightness === 1 && contrast === 1;
    for (const image of this.element.querySelectorAll("image")) {
      image.setAttribute("filter", plain ? "none" : `url(#${filter.id})`);
    }
    this.element.classList.toggle("bare", !this.marks.checked);
  }
}
