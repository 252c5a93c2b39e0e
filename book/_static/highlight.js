// Sphinx marks a search's words only on pages without its search script, which the theme puts on all.
document.addEventListener("DOMContentLoaded", () => {
  if (!location.pathname.endsWith("/search.html")) SphinxHighlight.highlightSearchWords();
});
