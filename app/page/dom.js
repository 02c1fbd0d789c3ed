// Building elements. Strings only ever become text nodes or attribute values, so a name cannot become markup.

const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  alert: "M12 9v4m0 4v.01M10.3 4 2.6 17.5A2 2 0 0 0 4.3 20.5h15.4a2 2 0 0 0 1.7-3L13.7 4a2 2 0 0 0-3.4 0",
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5m4-5v5",
  camera: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  check: "m5 12.5 4.5 4.5L19 7.5",
  cross: "M6 6l12 12M18 6 6 18",
  download: "M12 4v11m-5-4 5 5 5-5M5 20h14",
  left: "m14.5 6-6 6 6 6",
  people: "M9 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7M3 20a6 6 0 0 1 12 0M16 4.5a3.5 3.5 0 0 1 0 6M18 15a6 6 0 0 1 3 5",
  picture: "M4 4h16v16H4zM4 16l5-5 7 9M13 15l3-3 4 4M15.5 8v.01",
  pin: "M12 21s7-6 7-11.5a7 7 0 0 0-14 0C5 15 12 21 12 21M12 12a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5",
  play: "M8 5v14l11-7z",
  plus: "M12 5v14M5 12h14",
  right: "m9.5 6 6 6-6 6",
  search: "M11 18a7 7 0 1 0 0-14 7 7 0 0 0 0 14m5-2 4.5 4.5",
  undo: "M9 14 4 9l5-5M4 9h10a5.5 5.5 0 0 1 0 11h-3",
};

export const byId = (id) => document.getElementById(id);

/** `tag` may carry classes, as in "p.hint". Attributes and children that are false, null or undefined are left out. */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (isPresent(value)) element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(isPresent));
  return element;
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export const within = (value, low, high) => Math.min(Math.max(value, low), high);
export const percent = (share) => `${100 * share}%`;

/** The style that lays a box over a picture of this size. */
export function placed([x1, y1, x2, y2], { width, height }) {
  return {
    left: percent(x1 / width),
    top: percent(y1 / height),
    width: percent((x2 - x1) / width),
    height: percent((y2 - y1) / height),
  };
}

/** A key that was pressed alone and outside any field, in lower case; otherwise null. */
export function shortcut(event) {
  const typing = event.target.matches("input, select, video");
  return typing || event.ctrlKey || event.metaKey || event.altKey ? null : event.key.toLowerCase();
}

function isPresent(value) {
  return value !== false && value !== null && value !== undefined;
}
