// Who is logged in, and what the page offers them. The server checks each request for itself.

import { ask } from "./api.js";
import { byId, fill } from "./dom.js";
import { complain } from "./notices.js";
import { site } from "./site.js";

const ROLES = ["search", "handover", "admin"];

export const may = (role) => ROLES.indexOf(site.role) >= ROLES.indexOf(role);

export function showAccount() {
  byId("account").hidden = !site.account;
  fill(byId("account").querySelector("span"), site.account);
  for (const label of document.querySelectorAll("[data-reason]")) {
    label.hidden = !site.account;
    label.querySelector("input").setAttribute("maxlength", site.reason_length);
  }
}

byId("account").querySelector("button").onclick = () =>
  ask("logout", { method: "POST" }).then(() => location.assign("/"), complain);
