// A grid of cards, one for each appearance. A card that stays is reused, so its pictures and its focus stay too.

import { cropAddress } from "./api.js";
import { el, fill, icon, percent, shortcut, within } from "./dom.js";
import { cardScene, forget, loadWhenInView } from "./scenes.js";
import { capital, clock, day, duration, placeAndTime, timeDoubt } from "./words.js";

const PICTURES_ASPECT = 16 / 9;
const NARROWEST_CROP = 0.25,
  WIDEST_CROP = 0.6;
const MOVE = { duration: 220, easing: "ease-out" };
const SKELETONS = 8;

export const standing = (hit) => (hit.confirmed ? "confirmed" : hit.strength);

export function badge(hit) {
  return el(`span.badge.${standing(hit)}`, {}, hit.confirmed && icon("check"), capital(standing(hit)));
}

/** `actions` has `open(found, {play})` and `startFrom(found)`, and for hits `mark(hit, verdict)`. */
export function actionButtons(found, actions) {
  const button = (name, symbol, label, attributes) =>
    el(`button.button.${name}`, { type: "button", "data-action": name, ...attributes }, icon(symbol), label);
  const start = { onclick: () => actions.startFrom(found) };
  if (!actions.mark) return [button("start", "search", "Search for this person", start)];
  // The second half of a double click would land on whichever hit has moved into this one's place.
  const marking = (verdict) => (event) => event.detail < 2 && actions.mark(found, verdict);
  return [
    button("confirm", "check", "Confirm", {
      "aria-pressed": String(found.confirmed),
      title: found.confirmed ? "Clear this mark (C)" : "This is the person (C)",
      onclick: marking(found.confirmed ? null : "confirmed"),
    }),
    button("reject", "cross", "Reject", { title: "This is someone else (X)", onclick: marking("rejected") }),
    button("start", "search", el("span.roomy", {}, "New search from this hit"), {
      ...start,
      "aria-label": "New search from this hit",
      title: "New search from this hit",
    }),
  ];
}

export const KEYED_ACTIONS = { c: "confirm", x: "reject", p: "play" };

export class Cards {
  #list;
  #actions;
  #cards = new Map();

  constructor(list, actions) {
    this.#list = list;
    this.#actions = actions;
    list.addEventListener("keydown", (event) => this.#press(event));
  }

  showLoading() {
    this.show([]);
    fill(
      this.#list,
      Array.from({ length: SKELETONS }, () => el("div.skeleton.loading", { "aria-hidden": "true" })),
    );
  }

  /** Each entry has a `hit`, which may be a plain appearance, and may have `repeats`. */
  show(entries) {
    const focused = document.activeElement;
    const held = this.#list.contains(focused) && focused.closest(".card");
    const heldAt = [...this.#cards.values()].indexOf(held);
    const before = new Map([...this.#cards.values()].map((card) => [card, [card.offsetLeft, card.offsetTop]]));
    const cards = new Map(entries.map((entry) => [entry.hit.appearance, this.#card(entry)]));
    for (const [appearance, card] of this.#cards) if (!cards.has(appearance)) forget(card.querySelector(".scene"));
    this.#cards = cards;
    const ordered = [...cards.values()];
    fill(this.#list, ordered);
    if (held) {
      const kept = held.isConnected && held.querySelector(`[data-action="${focused.dataset.action}"]`);
      (kept || ordered[Math.min(heldAt, ordered.length - 1)]?.querySelector(".open"))?.focus({ preventScroll: true });
    }
    if (!matchMedia("(prefers-reduced-motion)").matches) this.#slide(before);
  }

  #slide(before) {
    for (const [card, [left, top]] of before) {
      const [x, y] = [left - card.offsetLeft, top - card.offsetTop];
      if (card.isConnected && (x || y)) card.animate({ translate: [`${x}px ${y}px`, "0 0"] }, MOVE);
    }
  }

  #card({ hit, repeats = [] }) {
    const card = this.#cards.get(hit.appearance) ?? this.#pictured(hit);
    const open = card.querySelector(".open");
    const seconds = hit.end_s - hit.start_s;
    const doubt = timeDoubt(hit);
    const play = {
      type: "button",
      "data-action": "play",
      "aria-label": "Play clip",
      title: "Play clip (P)",
      onclick: () => this.#actions.open(hit, { play: true }),
    };
    card.dataset.standing = standing(hit) ?? "";
    open.onclick = () => this.#actions.open(hit);
    open.setAttribute("aria-label", `Open ${placeAndTime(hit)}${hit.strength ? `, ${standing(hit)}` : ""}`);
    fill(
      card.querySelector(".about"),
      el("div.line", {}, el("strong.camera", { title: hit.camera }, hit.camera), hit.strength && badge(hit)),
      el(
        "div.line.hint",
        {},
        el(
          "span",
          { title: doubt },
          doubt && "≈ ",
          el("time", { datetime: hit.time }, clock(hit.time)),
          ` · ${day(hit.time)}`,
          seconds >= 1 && ` · ${duration(seconds)}`,
        ),
        hit.strength && el("span.score", { title: "Score: how alike, up to 1" }, hit.score.toFixed(2)),
      ),
      repeats.length > 0 &&
        el(
          "button.link",
          { type: "button", onclick: () => this.#actions.open(repeats[0]) },
          `${repeats.length} more, unmoving in the same place`,
        ),
      el(
        "div.actions",
        {},
        actionButtons(hit, this.#actions),
        hit.offset_s !== null && el("button.button.square.play", play, icon("play")),
      ),
    );
    return card;
  }

  #pictured(found) {
    const [x1, y1, x2, y2] = found.box;
    const cropAspect = within((x2 - x1) / (y2 - y1), NARROWEST_CROP, WIDEST_CROP);
    const width = percent(cropAspect / PICTURES_ASPECT);
    const crop = el("img.crop", { src: cropAddress(found), alt: "", loading: "lazy", style: { width } });
    const scene = cardScene(found, PICTURES_ASPECT - cropAspect);
    crop.onload = crop.onerror = () => loadWhenInView(scene); // the crop is quick, and must not wait for a scene
    return el(
      "article.card",
      { role: "listitem", "data-appearance": found.appearance },
      el(
        "button.open",
        { type: "button", "data-action": "open", style: { aspectRatio: PICTURES_ASPECT } },
        crop,
        scene,
      ),
      el("div.about"),
    );
  }

  #press(event) {
    const [key, card, cards] = [shortcut(event), event.target.closest(".card"), [...this.#cards.values()]];
    if (!key || !card) return;
    const across = cards.filter((other) => other.offsetTop === cards[0].offsetTop).length;
    const step = { arrowleft: -1, arrowright: 1, arrowup: -across, arrowdown: across }[key];
    if (step) cards[cards.indexOf(card) + step]?.querySelector(".open").focus();
    else if (key in KEYED_ACTIONS && !event.repeat) card.querySelector(`.${KEYED_ACTIONS[key]}`)?.click();
    else return;
    event.preventDefault();
  }
}
