// Clicks, drags and keys on the board.

import { run } from "./commands.js";
import { byId } from "./elements.js";
import { isRepeat } from "./presses.js";
import { current } from "./store.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAG_FROM = 0.3; // of a hole's width; anything less is a click
let drag = null;

function onKey(event) {
  if (!Object.hasOwn(ARROWS, event.key)) return;
  event.preventDefault();
  const [right, down] = ARROWS[event.key];
  const buttons = [...byId("holes").children];
  const { holes } = current().view.board;
  const here = holes[buttons.indexOf(event.target)];
  const costs = holes.map(({ x, y }) => {
    const ahead = (x - here.x) * right + (y - here.y) * down;
    const aside = (y - here.y) * right - (x - here.x) * down;
    // Of two diagonal neighbours the clockwise one wins, so that the four keys reach all four.
    const penalty = aside > 0 ? 0.2 * aside : -0.25 * aside;
    return ahead > 0.01 ? Math.hypot(ahead, aside) + penalty : Infinity;
  });
  const nearest = Math.min(...costs);
  if (nearest < Infinity) buttons[costs.indexOf(nearest)].focus();
}

function holeAt(x, y) {
  const holds = ({ left, right, top, bottom }) => left <= x && x <= right && top <= y && y <= bottom;
  return [...byId("holes").children].find((button) => holds(button.getBoundingClientRect()))?.dataset.hole ?? null;
}

function onPress(event) {
  if (!event.isPrimary || event.button) return;
  const button = event.target.closest(".hole");
  const image = button?.dataset.piece === "." ? null : button?.firstChild;
  drag = image ? { button, image, x: event.clientX, y: event.clientY, begun: false, ended: false } : null;
}

function onMove(event) {
  if (!drag || drag.ended || !event.isPrimary) return;
  const right = event.clientX - drag.x;
  const down = event.clientY - drag.y;
  if (!drag.begun && Math.hypot(right, down) < DRAG_FROM * drag.button.offsetWidth) return;
  if (!drag.begun) run("lift", drag.button.dataset.hole);
  drag.begun = true;
  drag.image.className = "dragged";
  drag.image.style.translate = `${right}px ${down}px`;
}

async function onRelease(event) {
  if (!drag || drag.ended || !event.isPrimary) return;
  drag.ended = true;
  const { button, image, begun } = drag;
  if (begun && event.type === "pointerup") {
    byId("board").dataset.dropped = button.dataset.hole; // it is there already, so it need not slide
    await run("drop", button.dataset.hole, holeAt(event.clientX, event.clientY));
    delete byId("board").dataset.dropped;
  }
  image.className = image.style.translate = "";
}

/** Wherever the focus is, since a drag need not have moved it. */
function onEscape(event) {
  const isDragging = drag?.begun && !drag.ended;
  if (event.key !== "Escape" || !(isDragging || byId("holes").contains(event.target))) return;
  if (isDragging) onRelease({ type: "pointercancel", isPrimary: true });
  run("letGo");
}

function onClick(event) {
  const hole = event.target.closest(".hole")?.dataset.hole;
  if (hole && !(event.detail && drag?.begun)) run("click", hole, isRepeat(event));
}

export function connectBoard() {
  const holes = byId("holes");
  holes.addEventListener("click", onClick);
  holes.addEventListener("keydown", onKey);
  holes.addEventListener("focusin", ({ target }) => {
    for (const button of holes.children) button.tabIndex = button === target ? 0 : -1;
  });
  holes.addEventListener("pointerdown", onPress);
  addEventListener("keydown", onEscape);
  addEventListener("pointermove", onMove);
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, onRelease);
}
