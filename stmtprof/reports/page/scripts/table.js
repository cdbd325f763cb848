// A table that sorts and filters all of its rows, but draws only those that are asked for.
//
// A column has a `title`, and functions of a row's number: `key` to sort by (null if it was not measured) and
// `cell` to show. It may also have:
//   share, tie, words   functions too: the length of a bar, what orders equal keys, and what the filter searches
//   rank                columns that have one give the first order, the lowest leading
//   isText, isCode      how it is set
//   isAlwaysShown       even if no row has a key

const ROWS_AT_ONCE = 200;

function sortableTable(allColumns, rows, { limit = ROWS_AT_ONCE, hasFilter = false } = {}) {
  const hasValues = (column) => column.isAlwaysShown || rows.some((row) => column.key(row) !== null);
  const columns = allColumns.filter((column) => column && hasValues(column));
  const ranked = columns.filter((column) => column.rank).sort((one, other) => one.rank - other.rank);
  const body = element("tbody", {});
  const tally = element("span", { class: "faint" });
  const more = element("button", { class: "more", type: "button", onclick: showMore }, "Show more");
  const filter = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: show });
  const headers = columns.map((column) =>
    element(
      "th",
      { class: column.isText ? "text" : null },
      element("button", { type: "button", onclick: () => sortBy(column) }, column.title),
    ),
  );
  const firstOrder = sorted(rows, ranked, true);
  let order = firstOrder;
  let matches, haystacks;

  function sortBy(column) {
    const before = headers[columns.indexOf(column)].getAttribute("aria-sort");
    const descending = before ? before === "ascending" : !column.isText;
    order = sorted(firstOrder, [column], descending);
    markSorted(column, descending);
    show();
  }

  function markSorted(column, descending) {
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[columns.indexOf(column)]?.setAttribute("aria-sort", descending ? "descending" : "ascending");
  }

  function show() {
    const wanted = filter.value.trim().toLowerCase();
    if (wanted) haystacks ??= new Map(rows.map((row) => [row, searchableText(columns, row)]));
    matches = wanted ? order.filter((row) => haystacks.get(row).includes(wanted)) : order;
    body.replaceChildren();
    addRows(limit);
  }

  function showMore() {
    addRows(ROWS_AT_ONCE);
  }

  function addRows(howMany) {
    const from = body.childElementCount;
    body.append(...matches.slice(from, from + howMany).map((row) => tableRow(columns, row)));
    tally.textContent = `${whole(body.childElementCount)} of ${whole(matches.length)}`;
    more.hidden = body.childElementCount === matches.length;
  }

  if (!rows.length) return remark("None.");
  markSorted(ranked[0], true);
  show();
  const table = element("table", {}, element("thead", {}, element("tr", {}, headers)), body);
  const toolbar = hasFilter && element("div", { class: "toolbar" }, filter, tally);
  return element("div", {}, toolbar, element("div", { class: "scroller" }, table), more);
}

/** By the first of `columns` that differs. Stable, with what was not measured last in either direction. */
function sorted(rows, columns, descending) {
  const readers = columns.flatMap((column) => (column.tie ? [column.key, column.tie] : [column.key]));
  const keys = readers.map((read) => rows.map(read));
  const before = descending ? 1 : -1;
  const positions = rows.map((_, position) => position);
  positions.sort((one, other) => {
    for (const values of keys) {
      if (values[one] === values[other]) continue;
      if (values[one] === null || values[other] === null) return values[one] === null ? 1 : -1;
      return values[one] < values[other] ? before : -before;
    }
    return 0;
  });
  return positions.map((position) => rows[position]);
}

function searchableText(columns, row) {
  const texts = columns.map((column) => (column.words ?? (column.isText ? column.key : null))?.(row) ?? "");
  return texts.join("\n").toLowerCase();
}

function tableRow(columns, row) {
  const cells = columns.map((column) => {
    const classes = [column.isText && "text", column.isCode && "code", column.share && "bar"];
    const share = column.share && `${column.share(row) ?? 0}%`;
    return element("td", { class: classes.filter(Boolean).join(" "), "--share": share }, column.cell(row));
  });
  return element("tr", {}, cells);
}
