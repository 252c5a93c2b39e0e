// What is wrong with the page at its present width.
async () => {
  const article = document.querySelector("article");
  const all = (selector) => [...article.querySelectorAll(selector)];
  await Promise.all(all("img").map((image) => image.decode().catch(() => {})));
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const cut = (element) => {
    const { left, right } = element.getBoundingClientRect();
    for (let outer = element.parentElement; outer; outer = outer.parentElement) {
      const box = outer.getBoundingClientRect();
      const clips = outer === article || getComputedStyle(outer).overflowX !== "visible";
      if (clips && (left < box.left - 1 || right > box.right + 1)) return true;
      if (outer === article) return false;
    }
  };
  const phone = innerWidth < 600;
  const name = (element) => element.closest(".math, table").textContent.trim().slice(0, 70);
  const offers = (figure) =>
    ["a[download][href$=csv]", "a[download][href$=svg]", "code"].every((s) => figure.querySelector(s));
  // A formula in a table that scrolls on a phone moves with it.
  const formulas = all("mjx-container > svg").filter((svg) => !(phone && svg.closest("table")));
  return [
    ...all("[data-mjx-error], mjx-merror").map((error) => error.outerHTML),
    ...formulas.filter(cut).map((svg) => `formula cut off: ${name(svg)}`),
    ...all("table").filter((table) => !phone && cut(table)).map((t) => `table cut off: ${name(t)}`),
    ...all("img").filter((i) => i.alt.length < 25 || !i.naturalWidth).map((i) => `image or alt: ${i.src}`),
    ...all("figure.chart img").filter((i) => i.width < 0.85 * i.naturalWidth).map((i) => `shrunk: ${i.src}`),
    ...all("img").filter((i) => !i.src.endsWith(".svg")).map((i) => `not a vector: ${i.src}`),
    ...all("figure.chart").filter((figure) => !offers(figure)).map(() => "a figure lacks a download"),
    ...(article.innerText.match(/\{\{ \w.*|\$\$.*|\\displaystyle.*|THE-COMMAND.*/g) ?? []),
    ...(document.documentElement.scrollWidth > innerWidth ? ["sideways scroll"] : []),
  ];
}
