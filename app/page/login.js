// The form that stands in for the page until there is a login. The address stays, so a link to a case still works.

import { ask } from "./api.js";

const form = document.querySelector("form");
const [problem, button] = ["[role=alert]", "button"].map((part) => form.querySelector(part));

form.onsubmit = async (event) => {
  event.preventDefault();
  [problem.textContent, button.disabled] = ["", true];
  try {
    await ask("login", { method: "POST", json: { name: form.account.value, password: form.password.value } });
    location.reload();
  } catch (error) {
    [problem.textContent, button.disabled, form.password.value] = [error.message, false, ""];
    form.password.focus();
  }
};
