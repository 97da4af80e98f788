// A click anywhere on a row follows that row's own link.

for (const table of document.querySelectorAll("table.rows")) {
  table.addEventListener("click", ({ target }) => {
    if (target.closest("a, button") || !getSelection().isCollapsed) return;
    target.closest("tr")?.querySelector("a.opens")?.click();
  });
}
