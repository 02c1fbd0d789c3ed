// The first screen: the ways to start, the cases so far, and the footage that there is to search.

import { linkTo } from "./address.js";
import { ask } from "./api.js";
import { offerPlaces } from "./browse.js";
import { showCoverage } from "./coverage.js";
import { byId, el, fill, icon } from "./dom.js";
import { takePictures } from "./intake.js";
import { complain } from "./notices.js";
import { site } from "./site.js";
import { day, period, zone } from "./words.js";

export const startView = {
  section: byId("start"),
  enter() {
    Promise.all([showExamples(), showCases()]).catch(complain);
    this.siteChanged();
  },
  leave() {},
  siteChanged() {
    offerPlaces(byId("start-browse"));
    const { first, last } = site;
    const alone = last && day(first) !== day(last) && ` A time with no date is on ${day(last)}.`;
    fill(byId("footage-span"), last && `The footage is from ${period(first, last)} (${zone(last)}).`, alone);
    ask("coverage").then(({ coverage }) => showCoverage(byId("start-coverage"), coverage, "Footage"), complain);
  },
};

async function showExamples() {
  const { examples } = await ask("examples");
  const example = ({ name, jpeg }) => {
    const bytes = Uint8Array.from(atob(jpeg.split(",")[1]), (character) => character.charCodeAt(0));
    const onclick = () => takePictures([new File([bytes], name)]);
    return el("button", { type: "button", title: name, onclick }, el("img", { src: jpeg, alt: `Example: ${name}` }));
  };
  fill(byId("examples"), el("p.hint", {}, "Or try an example"), examples.map(example)).hidden = !examples.length;
}

async function showCases() {
  const { cases } = await ask("cases");
  const link = ({ case: number, name }) =>
    el("li", {}, el("a", { href: linkTo({ case: number }), "data-link": "" }, el("span", {}, name), icon("right")));
  fill(
    byId("cases"),
    cases.length ? cases.map(link) : el("li.hint", {}, "None yet. Every search is kept here as a case."),
  );
}
