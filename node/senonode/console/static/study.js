// The study page: puts the viewers and reviews together, and has the keys and the ways out.

import { post } from "./node.js";
import { Review } from "./review.js";
import { Viewer } from "./viewer.js";

const next = document.querySelector("a[rel=next]");
const viewers = [];
const reviews = [];
let active = null;
let leaving = false;

function leave(place) {
  leaving = true;
  if (place) location.assign(place);
  else location.reload();
}

function activate(review) {
  active = review;
  for (const each of reviews) each.panel.classList.toggle("active", each === review);
}

function sign(review, then) {
  const workLeft = reviews.some((other) => other !== review && other.touched);
  review.sign(workLeft ? "stay" : then);
}

function guard(event) {
  if (leaving || !reviews.some((review) => review.touched)) return;
  if (!confirm("You have marks or choices that are not signed. Leave and discard them?")) {
    return event.preventDefault();
  }
  leaving = true;
  for (const review of reviews) review.draft.drop();
}

// A key goes to the topic that has such a choice, whichever was in hand.
function choose(key) {
  if (active?.choices.subdivide(key)) return true;
  const review = reviews.find((each) => each.choices.press(key));
  if (!review) return false;
  if (review !== active) review.panel.scrollIntoView();
  activate(review);
  return true;
}

function enter(stay) {
  if (active?.proposal) active.acceptProposal();
  // A second press must not sign what a colleague has signed already.
  else if (active && (active.wanted || active.touched)) sign(active, stay ? "stay" : "next");
  else if (!stay) next.click();
}

function press(event) {
  const key = event.key.toLowerCase();
  if (key === "enter") {
    if (event.target.closest("a, button, summary")) return false;
    if (!event.repeat) enter(event.shiftKey);
  } else if (key === "escape") {
    for (const review of reviews) {
      review.disarm();
      review.discardProposal();
    }
  } else if (event.repeat) {
    return false;
  } else if (key === "n") {
    next.click();
  } else if (key === "m") {
    for (const viewer of viewers) viewer.showMarks(!viewer.marks?.checked);
  } else {
    return choose(key);
  }
  return true;
}

function prepareNext() {
  if (document.querySelector("figure:not(.loaded, .missing) .picture")) return;
  document.removeEventListener("settled", prepareNext);
  const csrf = document.querySelector("[name=csrf]").value;
  post(next.dataset.prepare, new URLSearchParams({ csrf }));
}

for (const panel of document.querySelectorAll(".panel")) {
  const viewer = new Viewer(panel.querySelector(".viewer"));
  viewers.push(viewer);
  if (!panel.querySelector("form.decide")) continue;
  const review = new Review(panel, viewer, leave);
  reviews.push(review);
  for (const kind of ["pointerdown", "focusin"]) panel.addEventListener(kind, () => activate(review));
  review.form.addEventListener("submit", (event) => {
    event.preventDefault();
    sign(review, event.submitter?.value ?? "stay");
  });
}
activate(reviews.find((review) => review.wanted) ?? reviews[0]);
if (active !== reviews[0]) active.panel.scrollIntoView();

document.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey || event.altKey) && press(event)) event.preventDefault();
});
document.addEventListener("click", (event) => {
  const newTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (event.target.closest("a[href]:not([href^='#'])") && !newTab) guard(event);
});
document.addEventListener("submit", (event) => event.defaultPrevented || guard(event));
addEventListener("beforeunload", (event) => {
  const ended = document.documentElement.classList.contains("ended");
  if (!leaving && !ended && reviews.some((review) => review.touched)) event.preventDefault();
});
document.addEventListener("settled", prepareNext);
prepareNext();
