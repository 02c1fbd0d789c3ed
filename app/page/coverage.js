// What was searched, and what was not.

import { el, fill, icon } from "./dom.js";
import { capital, counted, duration, period } from "./words.js";

const MOST_LISTED = 50;
const OPEN_CAMERAS = 6;
const STATES = {
  waiting: "waiting to be indexed",
  unreadable: "unreadable",
  damaged: "partly damaged",
  missing: "missing from the gallery",
};
const ERASED = { expired: "is past the age limit", forgotten: "was forgotten" };

export function showCoverage(panel, coverage, title) {
  const opened = new Set([...panel.querySelectorAll("details[open]")].map((details) => details.dataset.key));
  const { cameras } = coverage;
  const [first, rest] = [cameras.slice(0, OPEN_CAMERAS), cameras.slice(OPEN_CAMERAS)];
  const troubles = Object.groupBy(troublesOf(coverage), (trouble) => trouble.state);
  fill(
    panel,
    el("h2", {}, title),
    cameras.length === 0 && el("p.hint", {}, "Nothing is indexed yet."),
    Object.entries(troubles).map(([state, files]) =>
      folded(state, `${counted(files.length, "file")} ${STATES[state]}`, files, (file) => [
        el("strong", {}, file.path),
        ` ${capital(file.cause)}.`,
      ]),
    ),
    first.map(camera),
    rest.length > 0 &&
      el("details", { "data-key": "rest" }, el("summary", {}, counted(rest.length, "more camera")), rest.map(camera)),
  );
  for (const details of panel.querySelectorAll("details")) details.open = opened.has(details.dataset.key);
}

/** One sentence, for a result that could be mistaken for "not there". */
export function caveat(coverage) {
  const footage = amount(coverage.cameras);
  const unsearched = troublesOf(coverage).filter((trouble) => trouble.state !== "missing").length;
  return [
    footage ? `Searched ${footage}.` : "No footage was searched for these cameras and times.",
    unsearched > 0 && `${counted(unsearched, "file")} could not be searched in full.`,
    coverage.cameras.some((one) => one.expired || one.forgotten) && "Some footage has expired or was forgotten.",
    "This does not show that the person was not there.",
  ]
    .filter(Boolean)
    .join(" ");
}

const troublesOf = ({ cameras, unlisted }) => [...unlisted, ...cameras.flatMap((camera) => camera.troubles)];

function amount(cameras) {
  const [minutes, pictures] = ["minutes", "pictures"].map((kind) => cameras.reduce((sum, one) => sum + one[kind], 0));
  const parts = [
    minutes > 0 && `${duration(60 * minutes)} of recordings`,
    pictures > 0 && counted(pictures, "picture"),
  ];
  return parts.filter(Boolean).join(" and ");
}

function camera(found) {
  const gaps = found.first ? found.unsearched : [];
  return el(
    "div.covered",
    {},
    el("h3", {}, icon("camera"), el("span", {}, found.camera)),
    found.first ? el("p", {}, period(found.first, found.last)) : el("p.warning", {}, "No footage was searched"),
    found.first && el("p", {}, amount([found])),
    found.min_height && el("p", {}, `People of ${Math.round(found.min_height)} px or taller`),
    found.ignored_regions > 0 && el("p", {}, `${counted(found.ignored_regions, "region")} ignored`),
    Object.entries(ERASED).map(
      ([kind, words]) => found[kind] > 0 && el("p.warning", {}, `All or part of ${counted(found[kind], "file")} ${words}`),
    ),
    found.times_guessed && el("p.warning", {}, "Times are guessed from file dates"),
    gaps.length > 0 &&
      folded(`gaps ${found.camera}`, `${counted(gaps.length, "gap")} with no recording`, gaps, (gap) => period(...gap)),
  );
}

function folded(key, summary, items, describe) {
  const lines = items.slice(0, MOST_LISTED).map((item) => el("li", {}, describe(item)));
  const more = items.length > MOST_LISTED && el("li", {}, `and ${items.length - MOST_LISTED} more`);
  return el("details.trouble", { "data-key": key }, el("summary.warning", {}, summary), el("ul", {}, lines, more));
}
