// Telling the user something: in place, in passing, or as a question.

import { byId, el, fill, icon } from "./dom.js";

const TOAST_MS = 6000;
let toastTimer;

export function notice(kind, title, text) {
  return el(
    `div.notice.${kind}`,
    { role: kind === "error" ? "alert" : "status" },
    icon(kind === "info" ? "search" : "alert"),
    el("p", {}, el("strong", {}, title), text),
  );
}

export const waiting = (text) => el("p.waiting", { role: "status" }, el("span.spinner"), text);

/** An error stays until it is dismissed or replaced; so does `busy`. */
export function toast(text, { kind = "info", action } = {}) {
  const box = byId("toast");
  hideToast();
  box.dataset.kind = kind;
  box.showPopover();
  fill(
    box,
    kind === "busy" && el("span.spinner"),
    el("span", {}, text),
    action && el("button", { type: "button", onclick: action.run }, action.label),
    kind === "error" && el("button", { type: "button", onclick: hideToast }, "Dismiss"),
  );
  if (kind === "info") toastTimer = setTimeout(hideToast, TOAST_MS);
}

export function hideToast() {
  clearTimeout(toastTimer);
  byId("toast").hidePopover();
}

export const complain = (error) => toast(error.message, { kind: "error" });

/** Resolves to the label that was chosen, or to "" if none was. `choices` gives each label its button's class. */
export function question(title, text, choices) {
  const dialog = byId("question");
  fill(byId("question-title"), title);
  fill(byId("question-text"), text);
  const button = (label, look, answer) =>
    el(`button.button.${look}`, { type: "button", onclick: () => dialog.close(answer) }, label);
  fill(
    dialog.querySelector("footer"),
    button("Cancel", "plain", ""),
    Object.entries(choices).map(([label, look]) => button(label, look, label)),
  );
  return answerOf(dialog);
}

export function answerOf(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
