// The ways into a case: pictures that are chosen, dropped or pasted, and appearances that are already indexed.

import { address, go } from "./address.js";
import { ask } from "./api.js";
import { choosePerson } from "./chooser.js";
import { byId } from "./dom.js";
import { complain, hideToast, question, toast } from "./notices.js";
import { site } from "./site.js";

/** The latest picture that became a crop. Only this tab holds it, so that its person can be chosen again. */
export let latest = null;
let busy = false;

/** All of them are taken to show one person. Without `number`, they start a new case. */
export const takePictures = (files, number) =>
  alone(async () => {
    const problems = [];
    for (const file of files) {
      try {
        number = (await take(file, number, "pictures")) ?? number;
      } catch (error) {
        problems.push(`${file.name}: ${error.message}`);
      }
    }
    if (problems.length) throw new Error(problems.join(" "));
  });

export const chooseAgain = () =>
  alone(async () => {
    const { file, number, key } = latest;
    if (!(await take(file, number, "people")) || latest.key === key) return;
    await ask(`cases/${number}/pictures/${key}`, { method: "DELETE" });
    go(address());
  });

export const startFrom = (found) =>
  alone(async () => go({ case: (await ask(`appearances/${found.appearance}/case`, { method: "POST" })).case }));

async function alone(work) {
  if (busy) return;
  busy = true;
  await work().catch(complain);
  busy = false;
}

/** Resolves to the case's number, or to null if no person was chosen. */
async function take(file, number, route) {
  if (file.size > site.upload_megabytes * 1e6) {
    throw new Error(`The picture is larger than the limit of ${site.upload_megabytes} MB. Choose a smaller one.`);
  }
  const send = (path, box) => {
    toast("Reading the picture…", { kind: "busy" });
    return ask(path, { method: "POST", body: file, parameters: { case: number, box } }).finally(hideToast);
  };
  let answer = await send(route);
  if (answer.people) {
    const box = await choosePerson(answer);
    if (!box) return null;
    answer = await send("pictures", box);
  }
  latest = { file, number: String(answer.case), key: answer.key };
  go(address().case === latest.number ? address() : { case: latest.number });
  return latest.number;
}

async function takeLoose(files) {
  if (!files.length || document.querySelector("dialog[open]")) return;
  if (!address().case) return takePictures(files);
  const answer = await question("Is this the same person?", "More pictures of one person improve the search.", {
    "Start a new search": "secondary",
    "Add to this case": "primary",
  });
  if (answer) takePictures(files, answer === "Add to this case" ? address().case : undefined);
}

function offerFiles(button, input, number) {
  button.onclick = () => input.click();
  input.onchange = () => {
    takePictures([...input.files], number());
    input.value = "";
  };
}

offerFiles(byId("choose"), byId("first-pictures"), () => undefined);
offerFiles(byId("add-picture"), byId("more-pictures"), () => address().case);

addEventListener("paste", (event) => takeLoose([...event.clipboardData.files]));
addEventListener("dragover", (event) => {
  event.preventDefault();
  byId("mos").classList.toggle("dropping", event.dataTransfer.types.includes("Files"));
});
addEventListener("dragleave", () => byId("mos").classList.remove("dropping"));
addEventListener("drop", (event) => {
  event.preventDefault();
  byId("mos").classList.remove("dropping");
  takeLoose([...event.dataTransfer.files]);
});
