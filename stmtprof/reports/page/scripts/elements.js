// Building the document. A string is only ever added as a text node, so no name or source can become markup.

/** `attributes` that begin with "--" are CSS variables, and those that begin with "on" are listeners. */
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

/** Spells out control characters, those that would reorder text, and the bytes of a name that is not UTF-8. */
function visible(text) {
  return text.replace(/[\0-\x08\n-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\udc80-\udcff]/gu, (character) => {
    const code = character.charCodeAt(0);
    const isByte = code < 0x100 || code >= 0xdc80;
    return isByte ? `\\x${(code & 0xff).toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

function link(href, text, title) {
  return element("a", { href, title }, text);
}

function remark(...children) {
  return element("p", { class: "faint" }, children);
}
