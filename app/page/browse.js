// With no picture: everyone who was at a camera around a time.

import { address, go } from "./address.js";
import { ask, latestOnly } from "./api.js";
import { Cards } from "./cards.js";
import { caveat, showCoverage } from "./coverage.js";
import { byId, el, fill } from "./dom.js";
import { startFrom } from "./intake.js";
import { notice } from "./notices.js";
import { site } from "./site.js";
import { view } from "./viewer.js";
import { clock, counted, period, typed } from "./words.js";

const PAGE = 60,
  MOST = 1980;

const form = byId("browse-form");
const nextRequest = latestOnly();
const actions = {
  open: (found, options) => view(found, { all: answer.appearances, pictures: [], actions }, options),
  startFrom,
};
const cards = new Cards(byId("passers"), actions);
let answer, count;

export const browseView = {
  section: byId("browse"),
  enter() {
    offerPlaces(form, address().camera[0] ?? "");
    form.when.value = address().when;
    form.reason.value = address().reason;
    fill(byId("browse-summary"), "Looking…");
    cards.showLoading();
    count = PAGE;
    browse();
  },
  leave: nextRequest,
  siteChanged() {
    offerPlaces(form);
    if (answer && !answer.appearances.length) browse();
  },
};

/** Make a form with a `camera` and a `when` lead here. */
export function offerPlaces(placeForm, chosen = placeForm.camera.value) {
  const options = site.cameras.map((name) => el("option", { value: name }, name));
  fill(placeForm.camera, el("option", { value: "" }, "All cameras"), options).value = chosen;
  placeForm.when.placeholder = site.last ? `such as ${clock(site.last).slice(0, 5)}` : "";
  placeForm.onsubmit = (event) => {
    event.preventDefault();
    go({ camera: placeForm.camera.value, when: placeForm.when.value.trim(), reason: placeForm.reason.value.trim() });
  };
}

async function browse() {
  const [signal, { camera, when, reason }] = [nextRequest(), address()];
  let message;
  try {
    answer = await ask("browse", { parameters: { camera, when, reason, count }, signal });
    const found = answer.appearances.length;
    const many = found >= count ? `The nearest ${found} appearances` : counted(found, "appearance");
    fill(byId("browse-summary"), many, el("span.hint", {}, period(answer.start, answer.end)));
    showCoverage(byId("browse-coverage"), answer.coverage, "What was searched");
    message = !found && notice("warning", "Nobody was found here", caveat(answer.coverage));
  } catch (error) {
    if (signal.aborted) return;
    answer = null;
    fill(byId("browse-summary"), "Not searched");
    message = notice("error", "That cannot be shown", error.message);
  }
  fill(byId("browse-notice"), message);
  cards.show(answer?.appearances.map((hit) => ({ hit })) ?? []);
  byId("earlier").disabled = byId("later").disabled = byId("browse-coverage").hidden = !answer;
  byId("more-passers").hidden = !answer || answer.appearances.length < count || count >= MOST;
}

byId("earlier").onclick = () => go({ ...address(), when: typed(answer.start) });
byId("later").onclick = () => go({ ...address(), when: typed(answer.end) });
byId("more-passers").onclick = () => {
  count += PAGE;
  browse();
};
