// The address holds all that a tab is about, so a reload loses nothing and two tabs do not mix.

import { queryString } from "./api.js";

export function address() {
  const parameters = new URLSearchParams(location.search);
  const names = ["case", "when", "after", "before", "reason"];
  const [number, when, after, before, reason] = names.map((name) => parameters.get(name) ?? "");
  return { case: /^\d+$/.test(number) ? number : "", when, camera: parameters.getAll("camera"), after, before, reason };
}

export const linkTo = (place) => `/${queryString(place)}`;

export function go(place) {
  follow(linkTo(place));
}

export function follow(link) {
  if (link !== location.pathname + location.search) history.pushState(null, "", link);
  dispatchEvent(new Event("mos:moved"));
}
