// @ts-check
/// <reference lib="dom" />

// Dragging across the activity chart chooses a span, and pointing at it tells the numbers. What this adds to the page
// lies outside `main`, which a live page renews.

const MIN_DRAG_PX = 6;
const READOUT_OFFSET_PX = 14;

/** @typedef {{labels: [number, string][], steps: [string, number | null, number[]][]}} Readouts */

/** @param {string} className */
const overlay = (className) => document.body.appendChild(Object.assign(document.createElement("div"), { className, hidden: true }));
const [selection, readout] = [overlay("selection"), overlay("readout")];

/** Where the button went down, with the span that the chart had then. @type {{x: number, box: DOMRect, data: DOMStringMap} | undefined} */
let drag;
let hasDragged = false;

/** @param {Event} event */
const plotOf = ({ target }) => /** @type {SVGSVGElement | null} */ (target instanceof Element ? target.closest(".plot") : null);

/**
 * @param {DOMRect} box
 * @param {number} x
 */
const shareAt = (box, x) => Math.min(1, Math.max(0, (x - box.left) / box.width));

/**
 * @param {SVGSVGElement} plot
 * @param {PointerEvent} event
 */
function showReadout(plot, event) {
  const { labels, steps } = /** @type {Readouts} */ (JSON.parse(plot.dataset.readouts ?? ""));
  const step = steps[Math.floor(shareAt(plot.getBoundingClientRect(), event.clientX) * steps.length)];
  if (!step) return;
  const [time, total, layers] = step;
  const head = document.createElement("strong");
  head.textContent = `${time}: ${total === null ? "not observed" : total.toFixed(2)}`;
  const lines = labels.map(([ink, label], place) => {
    const line = document.createElement("div");
    line.dataset.ink = String(ink);
    line.textContent = `${layers[place].toFixed(2)} ${label}`;
    return line;
  });
  readout.replaceChildren(head, ...lines.filter((_, place) => layers[place] > 0).reverse());
  readout.hidden = false;
  const fitsRight = event.clientX + READOUT_OFFSET_PX + readout.offsetWidth < innerWidth;
  const left = fitsRight ? event.clientX + READOUT_OFFSET_PX : event.clientX - READOUT_OFFSET_PX - readout.offsetWidth;
  Object.assign(readout.style, { left: `${Math.max(0, left)}px`, top: `${event.clientY + READOUT_OFFSET_PX}px` });
}

function endDrag() {
  drag = undefined;
  selection.hidden = true;
}

document.addEventListener("pointerdown", (event) => {
  const plot = plotOf(event);
  hasDragged = false;
  if (plot && event.button === 0) drag = { x: event.clientX, box: plot.getBoundingClientRect(), data: { ...plot.dataset } };
});

document.addEventListener("pointermove", (event) => {
  const plot = plotOf(event);
  readout.hidden = true;
  if (drag && (hasDragged ||= Math.abs(event.clientX - drag.x) >= MIN_DRAG_PX)) {
    const { box, x } = drag;
    const [from, to] = [x, event.clientX].map((end) => shareAt(box, end) * box.width).sort((a, b) => a - b);
    Object.assign(selection.style, { left: `${box.left + from}px`, width: `${to - from}px`, top: `${box.top}px`, height: `${box.height}px` });
    selection.hidden = false;
  } else if (plot && event.pointerType === "mouse") {
    showReadout(plot, event);
  }
});

document.addEventListener("pointerup", (event) => {
  if (drag && hasDragged) {
    const { box, x, data } = drag;
    const [since, until] = [Number(data.since), Number(data.until)];
    const [from, to] = [x, event.clientX].map((end) => since + shareAt(box, end) * (until - since)).sort((a, b) => a - b);
    const address = new URL(data.link ?? "", location.href);
    for (const [name, second] of Object.entries({ since: Math.floor(from), until: Math.ceil(to) })) {
      address.searchParams.set(name, new Date(second * 1000).toISOString().replace(".000", ""));
    }
    location.assign(address.href.replaceAll("%3A", ":"));
  }
  endDrag();
});

document.addEventListener("pointercancel", endDrag);
document.addEventListener("keydown", ({ key }) => key === "Escape" && endDrag());
document.addEventListener("scroll", () => (readout.hidden = true));
// An area is a link, which a drag must neither pick up nor follow.
document.addEventListener("dragstart", (event) => plotOf(event) && event.preventDefault());
document.addEventListener("click", (event) => hasDragged && plotOf(event) && event.preventDefault());
