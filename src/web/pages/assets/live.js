// @ts-check
/// <reference lib="dom" />

// Copies SQL, keeps a live page up to date, and says so when it is not. The server renders everything else.

import morphdom from "./vendor/morphdom.js";

const REFRESH_MS = 2000;
const STALE_MS = 7000;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {HTMLElement} button */
async function copy(button) {
  const code = /** @type {Element} */ (button.previousElementSibling);
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
  } catch {
    // Browsers keep that API from pages served over plain HTTP.
    getSelection()?.selectAllChildren(code);
    isCopied = document.execCommand("copy");
    if (isCopied) getSelection()?.removeAllRanges();
  }
  button.textContent = isCopied ? "Copied" : "Press Ctrl+C";
  setTimeout(() => (button.textContent = "Copy"), REFRESH_MS);
}

/** @type {WeakMap<Node, string>} */
const keys = new WeakMap();

/**
 * Gives each row, card and fold a key that is unique in the page, from its own and those of what it stands in.
 * @param {Element} root
 */
function assignKeys(root) {
  const KEYED = "[data-key], [id], details, form";
  /** @type {Set<string>} */
  const taken = new Set();
  for (const each of root.querySelectorAll(KEYED)) {
    const parent = each.parentElement?.closest(KEYED);
    const own = each.getAttribute("data-key") ?? (each.id || each.className);
    let key = `${parent ? keys.get(parent) : ""}/${each.tagName}:${own}`;
    while (taken.has(key)) key += "+";
    taken.add(key);
    keys.set(each, key);
  }
}

/**
 * Makes `shown` equal to `fresh` in place, but for the focus, open folds and whatever is being typed.
 * @param {Element} shown
 * @param {Element} fresh
 */
function update(shown, fresh) {
  const focused = document.activeElement;
  [shown, fresh].forEach(assignKeys);
  morphdom(shown, fresh, {
    childrenOnly: true,
    getNodeKey: (/** @type {Node} */ node) => keys.get(node),
    onBeforeElUpdated: (/** @type {Element} */ from, /** @type {Element} */ to) => {
      to.toggleAttribute("open", from.hasAttribute("open"));
      return !from.matches("form, .copy");
    },
  });
  // A browser drops the focus from what is moved.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function stayLive() {
  let updated = Date.now();
  let isPaused = false;
  let title = document.title;

  const showAge = () => {
    const isStale = Date.now() - updated > STALE_MS;
    const why = isPaused ? "Updates are paused" : "No update comes from dbtriage";
    const notice = isStale ? `Stale. ${why}; this is from ${element("clock").textContent}.` : "";
    if (element("stale").textContent !== notice) element("stale").textContent = notice;
    element("stale").hidden = !isStale;
    element("main").classList.toggle("stale", isStale);
    document.title = isStale ? "Stale · dbtriage" : title;
  };

  const refresh = async () => {
    const reply = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(STALE_MS) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const [main, clock] = [page.getElementById("main"), page.getElementById("clock")];
    if (isPaused || !reply.ok || !main || !clock) return;
    update(element("main"), main);
    update(element("clock"), clock);
    title = page.title;
    updated = Date.now();
  };

  const loop = async () => {
    // A failure shows as the page's age.
    if (!isPaused) await refresh().catch(() => {});
    showAge();
    setTimeout(loop, REFRESH_MS);
  };

  element("pause").hidden = false;
  element("pause").addEventListener("click", () => {
    isPaused = !isPaused;
    element("pause").textContent = isPaused ? "Resume" : "Pause";
  });
  setTimeout(loop, REFRESH_MS);
  setInterval(showAge, REFRESH_MS);
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.matches(".copy")) void copy(target);
});
if ("live" in document.body.dataset) stayLive();
