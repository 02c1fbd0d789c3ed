// One appearance, large: its scene or its clip, with its crops beside the pictures that were searched for.

import { ask, askFile, cropAddress, latestOnly } from "./api.js";
import { KEYED_ACTIONS, actionButtons, badge } from "./cards.js";
import { byId, el, fill, icon, shortcut } from "./dom.js";
import { waiting } from "./notices.js";
import { frame } from "./scenes.js";
import { dated, period } from "./words.js";

const dialog = byId("viewer");
const screen = byId("screen");
const nextScreen = latestOnly();
const seen = el("div.strip");

/** `all` are the appearances to step through, `pictures` the case's own, and `actions` as for a card. */
let context = { all: [], pictures: [] };
let current, playing, clipSource;

export function view(found, surroundings, { play = false } = {}) {
  context = surroundings;
  if (!dialog.open) dialog.showModal();
  show(found, play);
}

/** After the ranking has changed. If the one shown is gone, the viewer moves to the next that is not. */
export function updateViewer(surroundings) {
  if (!dialog.open) return;
  const now = (found) => surroundings.all.find((other) => other.appearance === found.appearance);
  const following = context.all.slice(position()).map(now).find(Boolean);
  context = surroundings;
  if (!following) dialog.close();
  else if (following.appearance !== current.appearance) show(following, playing);
  else describe((current = following));
}

const position = () => context.all.findIndex((found) => found.appearance === current.appearance);

function step(by) {
  const found = context.all[position() + by];
  if (found) show(found, playing);
}

function show(found, play) {
  current = found;
  fill(seen, el("img", { src: cropAddress(found), alt: "" }));
  ask(`appearances/${found.appearance}/crops`).then(
    ({ crops }) => current.appearance === found.appearance && fill(seen, crops.map(thumbnail)),
    () => {}, // the screen reports the same failure
  );
  project(play && found.offset_s !== null);
}

async function project(play) {
  const [signal, found] = [nextScreen(), current];
  playing = play;
  describe(found);
  clearScreen();
  fill(screen, waiting(play ? "Cutting the clip…" : "Reading the scene…"));
  try {
    const shown = play ? await clip(found, signal) : await frame(found, { signal });
    shown.style.setProperty("--aspect", found.width / found.height);
    if (!signal.aborted) fill(screen, shown);
  } catch (error) {
    if (signal.aborted) return;
    const crop = el("img", { src: cropAddress(found), alt: "The stored crop" });
    fill(screen, el("div.fallback", {}, crop, el("p", { role: "alert" }, error.message)));
  }
}

async function clip(found, signal) {
  clipSource = URL.createObjectURL(await askFile(`appearances/${found.appearance}/clip`, { signal }));
  const video = el("video", { src: clipSource, controls: "", autoplay: "", loop: "", playsinline: "" });
  video.muted = true;
  video.onerror = () => video.replaceWith(el("p.waiting", { role: "alert" }, "This browser cannot play H.264 video."));
  return video;
}

function clearScreen() {
  if (screen.contains(document.activeElement)) screen.focus();
  fill(screen);
  URL.revokeObjectURL(clipSource);
}

const thumbnail = (jpeg) => el("img", { src: jpeg, alt: "" });

function describe(found) {
  const held = document.activeElement;
  fill(byId("viewer-title"), found.camera, found.strength && badge(found));
  fill(byId("viewer-when"), dated(period(found.start, found.end), found));
  byId("previous").disabled = position() <= 0;
  byId("next").disabled = position() >= context.all.length - 1;
  const fact = (name, ...value) => el("div", {}, el("h3", {}, name), ...value);
  fill(
    byId("facts"),
    context.pictures.length > 0 && fact("Looking for", el("div.strip", {}, context.pictures.map(thumbnail))),
    fact("Seen here", seen),
    found.strength && fact("Score", el("p", {}, found.score.toFixed(2), !found.confirmed && `. ${odds(found.chance)}`)),
    fact("File", el("p", {}, found.path, found.offset_s !== null && `, at ${found.offset_s.toFixed(1)} s`)),
  );
  const toggle = { type: "button", "data-action": "play", onclick: () => project(!playing) };
  const footer = fill(
    byId("viewer-actions"),
    found.offset_s !== null &&
      el("button.button.play", toggle, icon(playing ? "picture" : "play"), playing ? "Show scene" : "Play clip"),
    actionButtons(found, context.actions),
  );
  if (!held.isConnected || held.disabled) {
    (footer.querySelector(`[data-action="${held.dataset.action}"]`) ?? screen).focus();
  }
}

function odds(chance) {
  const share = chance < 0.01 ? "under 1%" : chance > 0.99 ? "over 99%" : `${Math.round(100 * chance)}%`;
  return `The chance that some stranger in the footage searched scores this high is ${share}.`;
}

byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
dialog.addEventListener("close", () => {
  if (dialog.open) return; // opened again before the event came
  nextScreen();
  clearScreen();
});
dialog.addEventListener("keydown", (event) => {
  const key = shortcut(event);
  if (key === "arrowleft" || key === "arrowright") step(key === "arrowleft" ? -1 : 1);
  else if (key in KEYED_ACTIONS && !event.repeat) dialog.querySelector(`footer .${KEYED_ACTIONS[key]}`)?.click();
});
