// Choosing the person in a photo: click an outline, or draw a box with a pointer or the keyboard.

import { byId, el, fill, placed, within } from "./dom.js";
import { answerOf } from "./notices.js";

const DRAG_PX = 6;
const KEY_STEP = 0.02;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = "Arrow keys move the box, Shift and arrow keys size it, and Enter searches.";

const dialog = byId("chooser");
const photo = byId("photo");
const drawn = el("div.drawn", { tabindex: 0, role: "application", "aria-label": KEYS });
let size, box, press;

/** Resolves to a box in the photo's own pixels, or to null. */
export async function choosePerson({ photo: jpeg, width, height, people }) {
  size = { width, height };
  const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
  const outline = (person, number) =>
    el("button.person", {
      type: "button",
      "aria-label": `Person ${number + 1}`,
      style: { ...placed(person, size), zIndex: people.filter((other) => area(other) > area(person)).length },
      onclick: () => choose(person),
    });
  fill(byId("chooser-title"), people.length ? "Which person?" : "Nobody was found in this picture");
  fill(
    byId("chooser-hint"),
    people.length
      ? "Click them, or draw a box if they have no outline."
      : "Draw a box around the person, from head to feet.",
  );
  fill(photo, el("img", { src: jpeg, alt: "Your picture", draggable: "false" }), people.map(outline), drawn);
  photo.style.setProperty("--aspect", width / height);
  draw(null);
  const answer = answerOf(dialog);
  (photo.querySelector(".person") ?? byId("draw-by-keys")).focus();
  const chosen = await answer;
  fill(photo);
  return chosen ? JSON.parse(chosen) : null;
}

const choose = (chosen) => dialog.close(JSON.stringify(chosen));

function draw(edges) {
  box = edges;
  drawn.hidden = byId("use-box").disabled = !box;
  if (box) Object.assign(drawn.style, placed(box, size));
}

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = photo.getBoundingClientRect();
  return [within((clientX - left) / width, 0, 1) * size.width, within((clientY - top) / height, 0, 1) * size.height];
}

photo.onpointerdown = (event) => (press = event.button === 0 ? event : null);
photo.onpointermove = (event) => {
  if (!press || !event.buttons) return;
  if (!photo.hasPointerCapture(event.pointerId)) {
    if (Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) < DRAG_PX) return;
    photo.setPointerCapture(event.pointerId); // so that a drag from an outline does not click it
  }
  const [[ax, ay], [bx, by]] = [pointOf(press), pointOf(event)];
  draw([Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)]);
};
photo.onpointerup = photo.onpointercancel = (event) => {
  if (photo.hasPointerCapture(event.pointerId)) drawn.focus();
  press = null;
};

drawn.onkeydown = (event) => {
  if (event.key !== "Enter" && !(event.key in ARROWS)) return;
  event.preventDefault();
  if (event.key === "Enter") return choose(box);
  const moved = [...box];
  [size.width, size.height].forEach((side, axis) => {
    const [low, high, step] = [box[axis], box[axis + 2], KEY_STEP * side];
    const by = ARROWS[event.key][axis] * step;
    if (!event.shiftKey) moved[axis] = within(low + by, 0, side - (high - low));
    moved[axis + 2] = event.shiftKey ? within(high + by, low + step, side) : moved[axis] + high - low;
  });
  draw(moved);
};

byId("draw-by-keys").onclick = () => {
  draw(box ?? [0.4 * size.width, 0.2 * size.height, 0.6 * size.width, 0.8 * size.height]);
  fill(byId("chooser-hint"), KEYS);
  drawn.focus();
};
byId("use-whole").onclick = () => choose([0, 0, size.width, size.height]);
byId("use-box").onclick = () => choose(box);
