// A scene with its person boxed. Decoding one costs the server far more than a search does, so cards load theirs
// a few at a time and only when in view, which leaves the browser's connections free for what the user does next.

import { askFile } from "./api.js";
import { el, percent, placed, within } from "./dom.js";

const AT_ONCE = 2;
const CARD_PX = 640;
const inView = new Set();
const loaders = new WeakMap();
let loading = 0;

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target);
    loadNext();
  },
  { rootMargin: "200px" },
);

function loadNext() {
  for (const scene of inView) {
    if (loading >= AT_ONCE || document.querySelector("dialog[open]")) return;
    forget(scene);
    loading += 1;
    loaders
      .get(scene)()
      .finally(() => {
        loading -= 1;
        loadNext();
      });
  }
}
addEventListener("close", loadNext, { capture: true });

export const loadWhenInView = (scene) => scene.isConnected && observer.observe(scene);

export function forget(scene) {
  inView.delete(scene);
  observer.unobserve(scene);
}

/** It fills a space of the shape `aspect`, as far as that keeps the person in sight. */
export function cardScene(found, aspect) {
  const [x1, y1, x2, y2] = found.box;
  const covering = Math.max(aspect / found.width, 1 / found.height);
  const scale = Math.min(covering, aspect / (x2 - x1), 1 / (y2 - y1));
  const [left, width] = fitted((found.width * scale) / aspect, (x1 + x2) / 2 / found.width);
  const [top, height] = fitted(found.height * scale, (y1 + y2) / 2 / found.height);
  const scene = el("span.scene.loading");
  loaders.set(scene, async () => {
    const shown = await frame(found, { parameters: { size: CARD_PX } }).catch((error) =>
      el("span.gone", { title: error.message }, "The scene is not available"),
    );
    if (shown.matches(".frame")) Object.assign(shown.style, { left, top, width, height });
    scene.classList.remove("loading");
    scene.append(shown);
  });
  return scene;
}

function fitted(size, centre) {
  const start = size <= 1 ? (1 - size) / 2 : within(0.5 - centre * size, 1 - size, 0);
  return [percent(start), percent(size)];
}

export async function frame(found, options) {
  const source = URL.createObjectURL(await askFile(`appearances/${found.appearance}/scene`, options));
  const picture = el("img", { src: source, alt: `The scene at ${found.camera}, with the person boxed` });
  await picture.decode().finally(() => URL.revokeObjectURL(source));
  return el("span.frame", {}, picture, el("span.box", { style: placed(found.box, found) }));
}
