// The hand-over: a preview of every still as it will leave, and only then the file.

import { may } from "./account.js";
import { ask, askFile, latestOnly } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { notice, toast, waiting } from "./notices.js";
import { clock, day } from "./words.js";

const DOWNLOAD_MS = 60_000;
const [dialog, stills, masked, download] = ["handover", "stills", "masked", "download"].map(byId);
const reason = byId("handover-reason");
const nextRequest = latestOnly();
let handed;

export function handOver(number, name) {
  handed = { number, name };
  reason.value = "";
  masked.checked = true;
  masked.disabled = !may("admin");
  masked.parentElement.title = may("admin") ? "" : "Only an administrator can hand over whole scenes";
  dialog.showModal();
  preview();
}

function offer(label, enabled) {
  fill(download.querySelector("span"), label);
  download.disabled = !enabled;
}

const options = (signal) => ({ parameters: { masked: masked.checked, reason: reason.value }, signal });

async function preview() {
  const signal = nextRequest();
  offer("Download", false);
  fill(stills, waiting("Preparing the preview…"));
  try {
    const answer = await ask(`cases/${handed.number}/preview`, options(signal));
    fill(
      stills,
      !masked.checked && notice("warning", "Bystanders are visible", "Every still and clip will show the whole scene."),
      answer.stills.map(({ hit, jpeg }) =>
        el(
          "figure",
          {},
          el("img", { src: jpeg, alt: `The still from ${hit.camera}` }),
          el("figcaption", {}, el("strong", {}, hit.camera), ` ${clock(hit.time)} · ${day(hit.time)}`),
        ),
      ),
    );
    offer("Download", answer.stills.length > 0);
  } catch (error) {
    if (!signal.aborted) fill(stills, notice("error", "There is no preview", error.message));
  }
}

masked.onchange = preview;
dialog.addEventListener("close", () => dialog.open || nextRequest());
download.onclick = async () => {
  const signal = nextRequest();
  offer("Cutting the clips…", false);
  try {
    const file = await askFile(`cases/${handed.number}/handover`, { method: "POST", ...options(signal) });
    const link = el("a", { href: URL.createObjectURL(file), download: `Hand-over, ${handed.name}.zip` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_MS);
    dialog.close();
    toast("The hand-over is in your downloads.");
  } catch (error) {
    if (signal.aborted) return;
    stills.prepend(notice("error", "The hand-over was not written", error.message));
    offer("Try again", true);
  }
};
