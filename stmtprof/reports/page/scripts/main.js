// Shows the page that the address names, so that links, reloading and the Back button work.

function pageAt([name, ...numbers]) {
  const [number, line] = numbers.map(Number);
  if (name === "source" && about.sources[number]) return ["file", sourcePage(about.sources[number], line)];
  if (name === "function" && functionRows.has(number)) return ["function", functionPage(number)];
  if (name === "flame") return [name, flamePage()];
  return Object.hasOwn(VIEWS, name) ? [name, tablePage(name)] : ["summary", summaryPage()];
}

function navigate() {
  const home = about.first_view === "statement" ? "summary" : about.first_view;
  const [tab, content] = pageAt((location.hash.slice(1) || home).split("/"));
  const views = Object.entries(VIEWS).filter(([view]) => rowCount(view));
  const tabs = [["summary", "Summary"], ...views.map(([view, each]) => [view, each.title]), ["flame", "Flame graph"]];
  const links = tabs.map(([name, text]) =>
    element("a", { href: `#${name}`, "aria-current": name === tab ? "page" : null }, text),
  );
  document.querySelector("nav").replaceChildren(...links);
  document.querySelector("main").replaceWith(element("main", {}, content));
  const chosen = document.querySelector(".chosen");
  scrollTo(0, chosen ? scrollY + chosen.getBoundingClientRect().top - innerHeight / 2 : 0);
}

function switchTheme() {
  const settings = document.documentElement.dataset;
  const isDark = settings.theme ? settings.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  settings.theme = isDark ? "light" : "dark";
}

document.title = visible(about.headline);
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("hashchange", navigate);
navigate();
