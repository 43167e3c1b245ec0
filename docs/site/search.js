// Finds the sections that hold every word of the query, as it is typed. SECTIONS comes as a script of its own,
// so that nothing is fetched and the search also works from a folder.
const MOST_RESULTS = 50;

function showResults(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const count = (text) => words.reduce((total, word) => total + text.toLowerCase().split(word).length - 1, 0);
  const found = SECTIONS.filter(({ title, text }) => words.length && words.every((word) => `${title} ${text}`.toLowerCase().includes(word)))
    .map((section) => ({ ...section, rank: 10 * count(section.title) + Math.min(count(section.text), 9) }))
    .sort((a, b) => b.rank - a.rank);
  const results = found.slice(0, MOST_RESULTS).map(({ title, text, location, page }) => {
    const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
    const [article, heading] = [make("article"), make("h3")];
    const start = Math.max(text.toLowerCase().indexOf(words[0]) - 80, 0);
    heading.append(make("a", { href: location, textContent: page === title ? title : `${page}: ${title}` }));
    article.append(heading, make("p", { textContent: `${start ? "…" : ""}${text.slice(start, start + 240)}…` }));
    return article;
  });
  const list = document.getElementById("mkdocs-search-results");
  list.replaceChildren(...(results.length || !words.length ? results : [list.dataset.noResultsText]));
}

const box = document.getElementById("mkdocs-search-query");
if (box) {
  box.value = new URLSearchParams(location.search).get("q") ?? "";
  box.oninput = () => showResults(box.value);
  showResults(box.value);
}
