// The route: the last confirmed sighting, over a timeline with a lane for each camera.

import { cropAddress } from "./api.js";
import { standing } from "./cards.js";
import { el, fill, icon, percent, within } from "./dom.js";
import { clock, dated, day, inZoneOf, offsetOf, period } from "./words.js";

const MINUTE = 60,
  HOUR = 3600,
  DAY = 86400;
const TICKS_S = [5, 10, 30, MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY];
const MOST_TICKS = 7;
const MARGIN = 0.06,
  LEAST_MARGIN_MS = 5000;
const NARROWEST = 0.015;
const MOST_ROWS = 3;

export function showRoute(panel, { lanes, last_confirmed: last, coverage }, open) {
  const held = panel.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(
    panel,
    el("div.heading", {}, lastSeen(last, open), lanes.length > 0 && legend()),
    lanes.length > 0 && timeline(lanes, coverage, open),
  );
  if (held) panel.querySelector(`[data-key="${held}"]`)?.focus();
}

function lastSeen(hit, open) {
  if (!hit) {
    const advice = el("span.hint", {}, "Confirm each hit that shows the person, and the route builds up here.");
    return el(
      "div.last",
      {},
      el("span.pin", {}, icon("pin")),
      el("div", {}, el("strong", {}, "Nothing is confirmed yet"), advice),
    );
  }
  return el(
    "button.last",
    { type: "button", "data-key": "last", onclick: () => open(hit) },
    el("img", { src: cropAddress(hit), alt: "" }),
    el(
      "div",
      {},
      el("span.label", {}, "Last confirmed sighting"),
      el("strong.place", {}, `${hit.camera} at ${clock(hit.end)}`),
      el("span.hint", {}, dated(day(hit.end), hit)),
    ),
  );
}

function legend() {
  const entry = (kind, text) => el("span", {}, el(`i.${kind}`), text);
  return el(
    "div.legend",
    {},
    entry("confirmed", "Confirmed"),
    entry("strong", "Likely"),
    entry("unsearched", "No recording searched"),
  );
}

function timeline(lanes, coverage, open) {
  const hits = lanes.flatMap(([, found]) => found).sort((a, b) => Date.parse(a.start) - Date.parse(b.start));
  const [first, last] = [Date.parse(hits[0].start), Math.max(...hits.map((hit) => Date.parse(hit.end)))];
  const margin = Math.max(MARGIN * (last - first), LEAST_MARGIN_MS);
  const [start, end] = [first - margin, last + margin];
  const share = (instant) => within((instant - start) / (end - start), 0, 1);
  const stretch = (times) => times.map((time) => share(Date.parse(time)));
  const over = ([from, to]) => ({ left: percent(from), width: percent(to - from) });

  const lane = ([camera, found]) => {
    const recorded = coverage.cameras.find((covered) => covered.camera === camera)?.recorded ?? [];
    const rowEnds = [];
    const bars = found.map((hit) => {
      const [from, to] = stretch([hit.start, hit.end]);
      const free = rowEnds.findIndex((rowEnd) => rowEnd <= from);
      const row =
        free >= 0 ? free : rowEnds.length < MOST_ROWS ? rowEnds.length : rowEnds.indexOf(Math.min(...rowEnds));
      rowEnds[row] = Math.max(to, from + NARROWEST);
      const label = `${camera}, ${period(hit.start, hit.end)}, ${hit.confirmed ? "confirmed" : "likely"}`;
      const attributes = { type: "button", title: label, "aria-label": label, "data-key": hit.appearance };
      const bar = el(`button.stop.${standing(hit)}`, {
        ...attributes,
        style: over([from, rowEnds[row]]),
        onclick: () => open(hit),
      });
      bar.style.setProperty("--row", row);
      return bar;
    });
    const searched = recorded.map(stretch).filter(([from, to]) => to > from);
    const track = el(
      "div.track",
      {},
      searched.map((span) => el("span.searched", { style: over(span) })),
      bars,
    );
    track.style.setProperty("--rows", rowEnds.length);
    return el("div.lane", { role: "group", "aria-label": camera }, el("span.camera", { title: camera }, camera), track);
  };
  const labels = ticks(start, end, hits).map(([instant, text]) =>
    el("span", { style: { left: percent(share(instant)) } }, text),
  );
  return el(
    "div.timeline",
    {},
    el("div.lanes", {}, lanes.map(lane)),
    el("div.axis", { "aria-hidden": "true" }, labels),
  );
}

/** Round times on the site's clock, each with its label. */
function ticks(start, end, hits) {
  const least = (end - start) / 1000 / MOST_TICKS;
  const step = TICKS_S.find((seconds) => seconds >= least) ?? DAY * Math.ceil(least / DAY);
  const offset = offsetOf(hits[0].start);
  const found = [];
  for (let tick = Math.ceil((start + offset) / 1000 / step); 1000 * tick * step - offset < end; tick += 1) {
    const instant = 1000 * tick * step - offset;
    const time = inZoneOf((hits.findLast((hit) => Date.parse(hit.start) <= instant) ?? hits[0]).start, instant);
    const dated = step >= DAY || clock(time) === "00:00:00";
    found.push([instant, dated ? day(time).slice(0, -5) : clock(time).slice(0, step < MINUTE ? 8 : 5)]);
  }
  return found;
}
