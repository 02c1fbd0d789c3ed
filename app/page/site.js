// What the site holds, kept current, and the line in the top bar that says how indexing stands.

import { ask } from "./api.js";
import { byId, el, fill, icon } from "./dom.js";
import { counted, duration } from "./words.js";

const POLL_MS = 2000;

export const site = { cameras: [], first: null, last: null, extent: null, upload_megabytes: Infinity };
let shown;

/** Resolves after the first answer. "mos:site" is dispatched whenever more than the progress has changed. */
export async function followSite() {
  if (!document.hidden || site.extent === null) await poll();
  setTimeout(followSite, POLL_MS);
}

async function poll() {
  try {
    const facts = () => JSON.stringify({ ...site, indexing: site.indexing?.waiting });
    const before = facts();
    Object.assign(site, await ask("site"));
    show(standing(site.indexing));
    if (facts() !== before) dispatchEvent(new Event("mos:site"));
  } catch (error) {
    show([el("span.failed", {}, icon("alert"), error.message)]);
  }
}

function standing(indexing) {
  if (!indexing) return [];
  if (indexing.problem) {
    return [el("span.failed", {}, icon("alert"), indexing.stopped && "Indexing has stopped. ", indexing.problem)];
  }
  if (!indexing.waiting) return [el("span.live"), "Up to date, and watching for new footage"];
  const left = indexing.seconds_left === null ? "" : `, about ${duration(indexing.seconds_left)} left`;
  return [
    el("progress", { value: indexing.share, "aria-label": "Indexing" }),
    el("span", { "aria-live": "off" }, `Indexing: ${counted(indexing.waiting, "file")} to go${left}`),
  ];
}

function show(parts) {
  const line = el("div", {}, parts);
  if (!shown?.isEqualNode(line)) fill(byId("indexing"), (shown = line));
}
