// Draws the board. It knows no rules: legal moves come from the server.

import { byId, element, fill, percent } from "./elements.js";
import { freshAnalysis, personsMoves, picked, same, sameStart } from "./state.js";

const SIGNS = { safe: "✓", proved: "✓", losing: "✗", unknown: "?", drawn: "=" };
const LEAST_SHOWN = 0.005; // a smaller probability would be rounded to 0%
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

function piece(symbol, names) {
  const src = `api/pieces/${symbol}.png?name=${encodeURIComponent(names[symbol])}`;
  return Object.assign(element("img"), { src, alt: "" });
}

function engraving({ holes, lines, labels, pitch, goals }) {
  const between = (a, b) => ({ x: a.x + 0.3 * (b.x - a.x), y: a.y + 0.3 * (b.y - a.y) });
  const ends = lines.map(([a, b]) => [between(holes[a], holes[b]), between(holes[b], holes[a])]);
  return [
    ...ends.map(([a, b]) => engraved("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y })),
    ...labels.map(({ name, x, y }) => engraved("text", { x, y }, name)),
    ...goals.map((goal) => engraved("circle", { cx: holes[goal].x, cy: holes[goal].y, r: 0.45 * pitch })),
  ];
}

function holeButton(hole, index) {
  const button = placed(element("button", "hole"), hole);
  button.dataset.hole = hole.name;
  button.tabIndex = index ? -1 : 0;
  return button;
}

function drawPieces(state, buttons) {
  const moves = personsMoves(state);
  const selected = picked(state);
  const last = state.view.history.at(-1);
  buttons.forEach((button, index) => {
    const symbol = state.view.pieces[index];
    const pieceName = state.view.piece_names[symbol] ?? "empty";
    fill(button, [symbol, pieceName], () => (symbol === "." ? [] : [piece(symbol, state.view.piece_names)]));
    button.dataset.piece = symbol;
    const marks = {
      selected: index === selected,
      movable: moves.some((move) => move.origin === index),
      target: moves.some((move) => move.origin === selected && move.target === index),
      last: index === last?.origin || index === last?.target,
    };
    const names = Object.keys(marks).filter((name) => marks[name]);
    button.className = ["hole", ...names].join(" ");
    const goal = state.view.board.goals.includes(index) ? ["goal"] : [];
    button.setAttribute("aria-label", [button.dataset.hole, ...goal, pieceName, ...names].join(", "));
  });
}

/** Shows how the last move led from the pieces `before` to those now drawn. */
function animate({ history, piece_names: names, board: { holes, pitch } }, before, buttons) {
  const { origin, over, target } = history.at(-1);
  if (target === null || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  const mover = buttons[target].firstChild;
  if (origin === null) {
    mover.animate({ scale: [0, 1] }, SLIDE);
    return;
  }
  const offset = ["x", "y"].map((axis) => `${(100 * (holes[origin][axis] - holes[target][axis])) / pitch}%`);
  const slide = { translate: [offset.join(" "), "0 0"], scale: [1, over === null ? 1 : 1.3, 1], zIndex: [2, 2] };
  if (byId("board").dataset.dropped !== holes[origin].name) mover.animate(slide, SLIDE);
  if (over !== null) {
    const victim = buttons[over].appendChild(piece(before[over], names));
    victim.animate({ opacity: [1, 1, 0], scale: [1, 1, 0.5] }, 1.4 * SLIDE.duration).onfinish = () => victim.remove();
  }
}

/** Near the move's target, on the side that it comes from. */
function badge({ holes, pitch }, { origin, target, verdict, probability }) {
  const from = holes[origin ?? target];
  const to = holes[target];
  const back = (0.45 * pitch) / (Math.hypot(from.x - to.x, from.y - to.y) || 1);
  const node = element("span", `badge ${SIGNS[verdict] ? verdict : ""}`, SIGNS[verdict] ?? "");
  if (probability >= LEAST_SHOWN) node.append(element("span", "", percent(probability)));
  return placed(node, { x: to.x + back * (from.x - to.x), y: to.y + back * (from.y - to.y) });
}

function isOneMoveOn(before, { game }) {
  const { actions } = game;
  return before && actions.length && sameStart(before.game, game) && same(before.game.actions, actions.slice(0, -1));
}

export function drawBoard(state, before) {
  const { view } = state;
  byId("board").style.setProperty("--pitch", view.board.pitch);
  fill(byId("engraving"), view.board, engraving);
  fill(byId("holes"), view.board.holes, (holes) => holes.map(holeButton));
  const buttons = [...byId("holes").children];
  drawPieces(state, buttons);
  if (isOneMoveOn(before.view, view)) animate(view, before.view.pieces, buttons);
  const moves = freshAnalysis(state)?.reply?.moves ?? [];
  const shown = moves.filter((move) => move.target !== null && (SIGNS[move.verdict] || move.probability >= LEAST_SHOWN));
  fill(byId("badges"), shown, () => shown.map((move) => badge(view.board, move)));
}
