// A case: its pictures, its hits and their marks, its route and its coverage.

import { may } from "./account.js";
import { address, go } from "./address.js";
import { ask, cropAddress, latestOnly } from "./api.js";
import { Cards, standing } from "./cards.js";
import { caveat, showCoverage } from "./coverage.js";
import { byId, el, fill, icon, shortcut } from "./dom.js";
import { showFilters } from "./filters.js";
import { handOver } from "./handover.js";
import { chooseAgain, latest, startFrom } from "./intake.js";
import { complain, notice, question, toast } from "./notices.js";
import { showRoute } from "./route.js";
import { site } from "./site.js";
import { updateViewer, view } from "./viewer.js";
import { counted, placeAndTime } from "./words.js";

const PAGE = 24,
  MOST = 1992;
const MARKED = { confirmed: "Confirmed", rejected: "Rejected", null: "Cleared the mark on" };

const section = byId("case");
const nameField = byId("case-name");
const holdBox = byId("hold").querySelector("input");
const nextSearch = latestOnly();
const actions = { open: (hit, options) => view(hit, surroundings(), options), mark, startFrom };
const cards = new Cards(byId("hits"), actions);
let number, answer, count;
let changes = Promise.resolve();

export const caseView = {
  section,
  enter() {
    if (number !== address().case) {
      [number, answer] = [address().case, null];
      showCase({ name: "", pictures: [], confirmed: [], rejected: [] });
      showOutcome("Searching…");
      cards.showLoading();
    }
    count = PAGE;
    showFilters();
    search();
  },
  leave() {
    number = null;
    nextSearch();
    cards.show([]);
  },
  siteChanged() {
    showFilters();
    if (!answer?.cards || answer.extent === site.extent) return;
    if (answer.cards.length)
      byId("fresh").hidden = false; // cards must not move under the user's hand
    else search();
  },
};

async function search() {
  const [signal, { camera, after, before }] = [nextSearch(), address()];
  section.setAttribute("aria-busy", "true");
  try {
    answer = await ask(`cases/${number}`, { parameters: { camera, after, before, count }, signal });
    showCase(answer);
    if (answer.problem) throw new Error(answer.problem);
    showHits();
  } catch (error) {
    if (signal.aborted) return;
    showOutcome("Not searched", notice("error", "The search did not run", error.message));
    cards.show([]);
  }
  section.removeAttribute("aria-busy");
}

function showCase({ name, pictures, confirmed, rejected, lost, held, deletable, withheld }) {
  if (nameField !== document.activeElement) nameField.value = name;
  document.title = name ? `${name} · MoS Search` : "MoS Search";
  section.classList.toggle("unknown", !name);
  byId("lost").hidden = !lost;
  fill(byId("lost"), lost ? notice("warning", "Check the route", lost) : null);
  const removable = !held && (pictures.length + withheld > 1 || confirmed.length > 0);
  const picture = ({ key, jpeg }) => {
    const remove = {
      type: "button",
      "aria-label": "Remove this picture",
      onclick: () => change(`/pictures/${key}`, { method: "DELETE" }),
    };
    return el("li", {}, el("img", { src: jpeg, alt: "The person" }), removable && el("button", remove, icon("cross")));
  };
  fill(byId("pictures"), pictures.map(picture));
  byId("choose-again").hidden = latest?.number !== number || !pictures.some(({ key }) => key === latest.key);
  byId("withheld").hidden = !withheld;
  fill(byId("withheld"), withheld ? `Also searched with, and not shown: ${counted(withheld, "picture")} from others.` : null);
  byId("hold").hidden = !(held || (site.keep_days && may("admin")));
  Object.assign(holdBox, { checked: Boolean(held), disabled: !may("admin") });
  byId("delete-case").hidden = !deletable;
  byId("hand-over").hidden = !may("handover");
  byId("hand-over").disabled = !confirmed.length;
  byId("hand-over").title = confirmed.length ? "" : "Confirm a hit first";

  const restorable = (found) =>
    el(
      "li",
      {},
      el("img", { src: cropAddress(found), alt: "", loading: "lazy" }),
      el("span", {}, placeAndTime(found)),
      el("button.link", { type: "button", onclick: () => mark(found, null) }, "Restore"),
    );
  byId("rejected").hidden = !rejected.length;
  fill(byId("rejected").querySelector("summary"), counted(rejected.length, "rejected hit"));
  fill(byId("rejected").querySelector("ul"), rejected.map(restorable));
}

/** Without `searched`, nothing is left on show that an earlier search found. */
function showOutcome(summary, message, searched = false) {
  fill(byId("summary"), summary);
  fill(byId("case-notice"), message);
  byId("route").hidden = byId("case-coverage").hidden = !searched;
  byId("fresh").hidden = !(searched && site.extent > answer.extent);
  if (!searched) byId("more-hits").hidden = true;
}

function showHits() {
  const groups = Object.groupBy(answer.cards, ({ hit }) => standing(hit));
  const isFull = answer.cards.length >= count;
  const last = answer.cards.at(-1)?.hit;
  const tally = ["confirmed", "strong", "possible"]
    .filter((kind) => groups[kind])
    .map((kind) => `${groups[kind].length}${isFull && standing(last) === kind ? "+" : ""} ${kind}`);
  let message = null;
  if (!last) message = notice("warning", "No hits", caveat(answer.coverage));
  else if (!groups.strong) {
    const [kind, title] = groups.confirmed ? ["info", "No other convincing match"] : ["warning", "No convincing match"];
    message = notice(
      kind,
      title,
      `${groups.weak ? "Weak hits are probably other people. " : ""}${caveat(answer.coverage)}`,
    );
  }
  showOutcome(tally.join(" · ") || (last ? "Only weak hits" : "Nobody was found"), message, true);
  showRoute(byId("route"), answer, actions.open);
  showCoverage(byId("case-coverage"), answer.coverage, "What was searched");
  cards.show(answer.cards);
  byId("more-hits").hidden = !isFull || count >= MOST;
  updateViewer(surroundings());
}

function surroundings() {
  const ranked = answer.cards.flatMap(({ hit, repeats }) => [hit, ...repeats]);
  const all = new Map([...ranked, ...answer.lanes.flatMap(([, hits]) => hits)].map((hit) => [hit.appearance, hit]));
  return { all: [...all.values()], pictures: answer.pictures.map(({ jpeg }) => jpeg), actions };
}

/** Changes reach the server in the order in which they were made, so that undo takes back the right one. */
function change(path, options, done = () => {}) {
  const changed = number;
  changes = changes.then(async () => {
    await ask(`cases/${changed}${path}`, options).then((result) => number === changed && done(result), complain);
    if (number === changed) search();
  });
}

function mark(found, verdict) {
  change(`/marks/${found.appearance}`, { method: "PUT", parameters: { verdict } }, () =>
    toast(`${MARKED[verdict]} ${placeAndTime(found)}.`, {
      action: !byId("viewer").open && { label: "Undo", run: undo },
    }),
  );
}

function undo() {
  change("/undo", { method: "POST" }, ({ undone }) =>
    toast(undone ? "Took back the latest mark." : "There is no mark to take back."),
  );
}

nameField.onchange = () => change("", { method: "PATCH", json: { name: nameField.value } });
nameField.onkeydown = (event) => {
  if (event.key === "Escape") nameField.value = answer?.name ?? "";
  if (event.key === "Enter" || event.key === "Escape") byId("summary").focus();
};
holdBox.onchange = () => change("/hold", { method: "PUT", parameters: { held: holdBox.checked } });
byId("undo").onclick = undo;
byId("choose-again").onclick = chooseAgain;
byId("hand-over").onclick = () => handOver(number, answer.name);
byId("fresh").querySelector("button").onclick = search;
byId("more-hits").onclick = () => {
  count += PAGE;
  search();
};
byId("delete-case").onclick = async () => {
  const text = "Its pictures and marks are removed for good. The footage is not touched.";
  if (!(await question("Delete this case?", text, { Delete: "danger" }))) return;
  await ask(`cases/${number}`, { method: "DELETE" }).then(() => go({}), complain);
};
addEventListener("keydown", (event) => {
  const key = number && !event.repeat && !document.querySelector("dialog[open]:not(#viewer)") && shortcut(event);
  if (key === "u") undo();
  else if (key === "arrowright" && event.target.matches("body, h1")) byId("hits").querySelector(".open")?.focus();
});
