// A case's camera and period filters. They live in the address, and the server reads the times as they are typed.

import { address, go } from "./address.js";
import { byId, el, fill } from "./dom.js";
import { site } from "./site.js";
import { clock, counted, day, typed, zone } from "./words.js";

const form = byId("filters");
const menu = byId("camera-menu");
const choices = menu.querySelector(".choices");

export function showFilters() {
  const { camera, after, before } = address();
  const names = [...new Set([...site.cameras, ...camera])];
  const boxes = () => [...choices.querySelectorAll("input")];
  if (JSON.stringify(names) !== JSON.stringify(boxes().map((box) => box.value))) {
    const box = (value) => el("input", { type: "checkbox", name: "camera", value });
    fill(
      choices,
      names.map((name) => el("label.check", {}, box(name), name)),
    );
  }
  for (const box of boxes()) box.checked = camera.includes(box.value);
  fill(
    menu.querySelector("summary span"),
    camera.length > 1 ? counted(camera.length, "camera") : (camera[0] ?? "All cameras"),
  );
  for (const [field, value] of [
    [form.after, after],
    [form.before, before],
  ]) {
    if (field !== document.activeElement) field.value = value;
    if (site.last) {
      const alone = `${clock(site.last).slice(0, 5)} alone is on ${day(site.last)}`;
      field.title = `The site’s time (${zone(site.last)}), such as ${typed(site.last)}; ${alone}.`;
    }
  }
  byId("clear-filters").hidden = !(camera.length || after || before);
}

function apply() {
  const typedIn = new FormData(form);
  const [after, before] = ["after", "before"].map((name) => typedIn.get(name).trim());
  go({ case: address().case, camera: typedIn.getAll("camera"), after, before });
}

form.onchange = apply;
form.onsubmit = (event) => event.preventDefault(); // Enter has already fired `change`
byId("clear-filters").onclick = () => {
  go({ case: address().case });
  menu.querySelector("summary").focus();
};
addEventListener("pointerdown", (event) => (menu.open &&= menu.contains(event.target)));
addEventListener("focusin", (event) => (menu.open &&= menu.contains(event.target)));
menu.onkeydown = (event) => {
  if (event.key !== "Escape") return;
  menu.open = false;
  menu.querySelector("summary").focus();
};
