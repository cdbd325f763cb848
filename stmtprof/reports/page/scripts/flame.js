// The flame graph, drawn downwards: callers above what they call, and statements at the tips.

const NARROWEST_PERCENT = 0.15; // of the width; a narrower flame appears when its parent is zoomed into
const PIXELS_PER_LETTER = 7.5;

function flameTree() {
  const flames = about.flames.map(([parent, seconds, id, file, line]) => {
    const name = file !== null ? `${shortPath(file)}:${line}` : id === null ? "all" : about.function_names[id];
    return { parent, seconds, id, file, line, name, children: [] };
  });
  for (const flame of flames) {
    flame.parent = flames[flame.parent];
    flame.level = flame.parent ? flame.parent.level + 1 : 0;
    flame.parent?.children.push(flame);
  }
  for (const flame of flames) flame.children.sort((one, other) => other.seconds - one.seconds);
  return flames[0];
}

function flameGraph() {
  const graph = element("div", { class: "flames" });
  const detail = element("p", { class: "detail" });

  function describe(flame) {
    const place = flame.file !== null && [
      ", ",
      placeLink(flame.file, flame.line),
      " ",
      element("span", { class: "code" }, sourceText(flame.file, flame.line)),
    ];
    const subject = flame.id === null ? "all statements" : functionLink(flame.id);
    detail.replaceChildren(element("span", {}, `${flameFigures(flame)} in `, subject, place));
  }

  function box(flame, left, width, isOuter) {
    const kind = isOuter || flame.id === null ? "outer" : flame.file === null ? "" : "statement";
    const attributes = {
      class: `flame ${kind}`,
      type: "button",
      "aria-label": flame.name,
      title: `${flame.name}: ${flameFigures(flame)}`,
      "--level": flame.level,
      "--hue": 14 + (((flame.id ?? 0) * 7) % 22),
      onclick: () => zoom(flame),
    };
    const node = element("button", attributes, flameLabel(flame, width));
    Object.assign(node.style, { left: `${left}%`, width: `${width}%` });
    return node;
  }

  function zoom(focus) {
    const boxes = document.createDocumentFragment();
    for (let outer = focus.parent; outer; outer = outer.parent) boxes.prepend(box(outer, 0, 100, true));
    const widthOf = (flame) => (100 * flame.seconds) / focus.seconds;
    const placed = [[focus, 0]];
    for (const [flame, left] of placed) {
      boxes.append(box(flame, left, widthOf(flame), false));
      let next = left;
      for (const child of flame.children.filter((each) => widthOf(each) >= NARROWEST_PERCENT)) {
        placed.push([child, next]);
        next += widthOf(child);
      }
    }
    graph.style.setProperty("--depth", placed.at(-1)[0].level + 1);
    graph.replaceChildren(boxes);
    describe(focus);
  }

  zoom(flameTree());
  return [detail, graph];
}

/** In a narrow flame, the part of the name that tells it from its neighbours. */
function flameLabel(flame, width) {
  const room = (document.querySelector("main").clientWidth * width) / 100 / PIXELS_PER_LETTER - 1;
  if (flame.name.length <= room) return flame.name;
  if (room < 3) return "";
  return flame.file === null ? flame.name.split("::").at(-1) : String(flame.line);
}

function flameFigures(flame) {
  return `${percent(shareOfRun(flame.seconds))}, ${duration(flame.seconds)}`;
}
