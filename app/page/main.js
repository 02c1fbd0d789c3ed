// Starts the page, and shows the view that the address names.

import { showAccount } from "./account.js";
import { address, follow } from "./address.js";
import { browseView } from "./browse.js";
import { caseView } from "./case.js";
import { byId, el, icon } from "./dom.js";
import { hideToast } from "./notices.js";
import { followSite } from "./site.js";
import { startView } from "./start.js";

const root = byId("mos");
let current, currentCase;

function arrive() {
  const place = address();
  const view = place.case ? caseView : place.when ? browseView : startView;
  if (view !== current || place.case !== currentCase) {
    for (const dialog of root.querySelectorAll("dialog[open]")) dialog.close();
    hideToast();
    current?.leave();
    for (const other of [startView, caseView, browseView]) other.section.hidden = other !== view;
    byId("new-search").hidden = view === startView;
    document.title = "MoS Search";
    scrollTo(0, 0);
    if (current) view.section.querySelector("h1").focus({ preventScroll: true });
    [current, currentCase] = [view, place.case];
  }
  view.enter();
}

for (const element of root.querySelectorAll("[data-icon]")) element.prepend(icon(element.dataset.icon));
document.head.append(
  el("link", { rel: "icon", href: `data:image/svg+xml,${encodeURIComponent(byId("logo").outerHTML)}` }),
);

root.addEventListener("click", (event) => {
  event.target.closest("[data-close]")?.closest("dialog").close();
  const link = event.target.closest("a[data-link]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    follow(link.getAttribute("href"));
  }
});
root.addEventListener("dragstart", (event) => event.preventDefault()); // a dragged crop would land as an upload

await followSite();
showAccount();
addEventListener("mos:moved", arrive);
addEventListener("popstate", arrive);
addEventListener("mos:site", () => {
  showAccount();
  current.siteChanged();
});
arrive();
