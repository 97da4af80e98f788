// How the pictures are shown. Nothing here changes a result.

for (const viewer of document.querySelectorAll(".viewer")) {
  const control = (name) => viewer.querySelector(`[name=${name}]`);
  viewer.addEventListener("input", () => {
    const filter = `brightness(${control("brightness").value}) contrast(${control("contrast").value})`;
    viewer.style.setProperty("--window", filter);
    viewer.classList.toggle("bare", !control("marks").checked);
  });
  for (const button of viewer.querySelectorAll(".enlarge")) {
    button.addEventListener("click", () => {
      const figure = button.closest("figure");
      button.ariaPressed = figure.classList.toggle("enlarged");
      figure.scrollIntoView({ block: "nearest" });
    });
  }
  for (const image of viewer.querySelectorAll("image")) {
    const figure = image.closest("figure");
    image.addEventListener("load", () => figure.classList.add("loaded"));
    image.addEventListener("error", () => figure.classList.add("missing"));
    // Set here, so that neither event can come before its listener.
    image.setAttribute("href", image.dataset.source);
  }
}
