// Draws the board and reports which hole was picked. It knows no rules: legal moves come from the server.

import { byId, element, percent } from "./dom.js";

const PIECES = { o: "marble", G: "goose", E: "egg", F: "fox", ".": "empty" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SLIDE = { duration: 260, easing: "ease-in-out" };

function placed(node, { x, y }) {
  node.style.setProperty("--x", x);
  node.style.setProperty("--y", y);
  return node;
}

function engraved(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function piece(symbol) {
  return Object.assign(element("img"), { src: `api/pieces/${symbol}.png`, alt: "" });
}

export class Board {
  constructor(onPick) {
    this.onPick = onPick;
    this.buttons = [];
    byId("holes").addEventListener("keydown", (event) => this.onKey(event));
  }

  build(shape) {
    const { holes, pitch, goal } = (this.shape = shape);
    byId("board").style.setProperty("--pitch", pitch);
    const between = (a, b) => ({ x: a.x + 0.3 * (b.x - a.x), y: a.y + 0.3 * (b.y - a.y) });
    const lines = shape.lines.map(([a, b]) => [between(holes[a], holes[b]), between(holes[b], holes[a])]);
    byId("engraving").replaceChildren(
      ...lines.map(([a, b]) => engraved("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y })),
      ...shape.labels.map(({ name, x, y }) => engraved("text", { x, y }, name)),
      ...(goal === null ? [] : [engraved("circle", { cx: holes[goal].x, cy: holes[goal].y, r: 0.45 * pitch })]),
    );
    this.buttons = holes.map((hole, index) => {
      const button = placed(element("button", "hole"), hole);
      button.dataset.hole = hole.name;
      button.tabIndex = index ? -1 : 0;
      button.addEventListener("click", () => this.onPick(index));
      button.addEventListener("focus", () => this.buttons.forEach((other) => (other.tabIndex = other === button ? 0 : -1)));
      return button;
    });
    byId("holes").replaceChildren(...this.buttons);
  }

  /** `moves` are those that a person may make now. */
  draw(view, moves, selected) {
    if (JSON.stringify(view.board) !== JSON.stringify(this.shape)) this.build(view.board);
    const last = view.history.at(-1);
    this.buttons.forEach((button, index) => {
      const symbol = view.pieces[index];
      if (button.dataset.piece !== symbol) button.replaceChildren(...(symbol === "." ? [] : [piece(symbol)]));
      button.dataset.piece = symbol;
      const marks = {
        selected: index === selected,
        movable: moves.some((move) => move.origin === index),
        target: moves.some((move) => move.origin === selected && move.target === index),
        last: index === last?.origin || index === last?.target,
      };
      const names = Object.keys(marks).filter((name) => marks[name]);
      button.className = ["hole", ...names].join(" ");
      button.setAttribute("aria-label", [button.dataset.hole, PIECES[symbol], ...names].join(", "));
    });
  }

  /** Show how `move` led from the pieces `before` to those now drawn. */
  animate({ origin, over, target }, before) {
    if (target === null || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    const mover = this.buttons[target].firstChild;
    if (origin === null) {
      mover.animate({ scale: [0, 1] }, SLIDE);
      return;
    }
    const { holes, pitch } = this.shape;
    const offset = ["x", "y"].map((axis) => `${(100 * (holes[origin][axis] - holes[target][axis])) / pitch}%`);
    mover.animate({ translate: [offset.join(" "), "0 0"], scale: [1, over === null ? 1 : 1.3, 1], zIndex: [2, 2] }, SLIDE);
    if (over !== null) {
      const victim = this.buttons[over].appendChild(piece(before[over]));
      victim.animate({ opacity: [1, 1, 0], scale: [1, 1, 0.5] }, 1.4 * SLIDE.duration).onfinish = () => victim.remove();
    }
  }

  /** One badge for each analysed move, near its target and on the side that it comes from. */
  annotate(moves) {
    const { holes, pitch } = this.shape;
    const shown = moves.filter((move) => move.target !== null && (move.safe !== null || move.probability >= 0.005));
    const badges = shown.map(({ origin, target, safe, probability }) => {
      const [from, to] = [holes[origin ?? target], holes[target]];
      const back = (0.42 * pitch) / (Math.hypot(from.x - to.x, from.y - to.y) || 1);
      const mark = safe === null ? "" : safe ? "✓" : "✗";
      const badge = element("span", `badge ${safe === null ? "" : safe ? "safe" : "losing"}`, mark);
      if (probability !== null) badge.append(percent(probability));
      return placed(badge, { x: to.x + back * (from.x - to.x), y: to.y + back * (from.y - to.y) });
    });
    byId("badges").replaceChildren(...badges);
  }

  onKey(event) {
    if (event.key === "Escape") this.onPick(null);
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const [right, down] = ARROWS[event.key];
    const here = this.shape.holes[this.buttons.indexOf(event.target)];
    const costs = this.shape.holes.map(({ x, y }) => {
      const ahead = (x - here.x) * right + (y - here.y) * down;
      const aside = Math.abs((x - here.x) * down + (y - here.y) * right);
      return ahead > 0.01 ? 1.5 * ahead + 2 * aside : Infinity;
    });
    const nearest = Math.min(...costs);
    if (nearest < Infinity) this.buttons[costs.indexOf(nearest)].focus();
  }
}
