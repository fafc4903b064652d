// The page's state, and what each control does to it.

import { Board } from "./board.js";
import { byId, element, fillSelect } from "./dom.js";
import { drawAnalysis, drawMatch, drawMoves, matchTotals } from "./panels.js";
import { ask, download, readText } from "./server.js";

const STORAGE_KEY = "marblegym-1";
const AGENT_DELAY = 550;
const PERSON = "";
const newMatch = () => ({ games: 0, points: [0, 0] });

// This goes to sessionStorage, which outlives a reload and belongs to one tab.
const state = {
  games: { solitaire: { kind: "solitaire" }, fox_and_geese: { kind: "fox_and_geese" } },
  kind: "solitaire",
  layout: "cross33",
  seats: { player: PERSON, fox: "alphabeta:2", geese: PERSON },
  match: newMatch(),
  paused: false,
  analyse: false,
  analyst: "",
};
const board = new Board(pick);
let catalog, view, analysis, timer;
let selected = null;
let ticket = 0; // rises with each request that changes the game; a reply to an older one is dropped

const sides = () => Object.keys(view.agents);
const agentToAct = () => (view.result ? PERSON : state.seats[view.side]);
const personsMoves = () => (agentToAct() ? [] : view.legal);
const analyst = () => (view.policies[view.side].includes(state.analyst) ? state.analyst : view.policies[view.side][0]);

function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
  if (message) byId("error").scrollIntoView({ block: "nearest" });
}

function drawSetup() {
  for (const kind of Object.keys(state.games)) byId(`pick-${kind}`).setAttribute("aria-pressed", kind === state.kind);
  for (const node of document.querySelectorAll("[data-game]")) node.hidden = node.dataset.game !== state.kind;
  const layouts = [...catalog.boards.map((name) => [name, name]), ...catalog.puzzles.map((name) => [name, `puzzle: ${name}`])];
  fillSelect(byId("layout"), state.layout ? layouts : [["", "your position"], ...layouts], state.layout);
  for (const side of sides()) {
    fillSelect(byId(`seat-${side}`), [[PERSON, "Person"], ...view.agents[side].map((name) => [name, name])], state.seats[side]);
  }
  for (const rule of ["nest_egg", "huffing"]) byId(rule).checked = view.game.settings[rule];
  fillSelect(byId("analyst"), view.policies[view.side].map((name) => [name, name]), analyst());
  byId("analyst").parentNode.hidden = !analyst();
  byId("analyse").checked = state.analyse;
  byId("analysis").hidden = !state.analyse;
}

function draw() {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    // Without storage the game still works, until a reload.
  }
  drawSetup();
  board.draw(view, personsMoves(), selected);
  board.annotate(analysis?.moves ?? []);
  drawMoves(view, analysis);
  if (analysis) drawAnalysis(view, analysis);
  if (state.kind === "fox_and_geese") drawMatch(view, state.match, state.seats);
  byId("caption").textContent = view.caption;
  byId("caption").className = view.result ? "over" : "";
  const { strict_grade: strict, score } = view.result ?? {};
  const ending = strict ? `On the strict scale: ${strict}.` : score && `Points: fox ${score.fox}, geese ${score.geese}.`;
  const notices = ending ? [ending] : view.notices;
  byId("notices").replaceChildren(...notices.map((text) => element("p", "", text)));
  const withAgents = !view.result && sides().some((side) => state.seats[side]);
  byId("pass").hidden = !personsMoves().some((move) => move.target === null);
  byId("swap").hidden = !score;
  byId("pause").hidden = byId("step").hidden = !withAgents;
  byId("pause").textContent = state.paused ? "Resume" : "Pause";
  byId("step").disabled = !agentToAct();
  byId("undo").disabled = !view.history.length;
}

function schedule() {
  clearTimeout(timer);
  if (agentToAct() && !state.paused) timer = setTimeout(agentActs, AGENT_DELAY);
}

async function analyse() {
  const about = view;
  analysis = null;
  if (!state.analyse) return;
  const chosen = analyst();
  const reply = await ask("analysis", { game: view.game, agent: chosen }).catch((error) => showError(error.message));
  if (reply && about === view && state.analyse && chosen === analyst()) {
    analysis = reply;
    draw();
  }
}

function adopt(next, moved) {
  const before = view;
  view = next;
  state.kind = view.game.kind;
  state.games[state.kind] = view.game;
  for (const side of sides()) if (!view.agents[side].includes(state.seats[side])) state.seats[side] = PERSON;
  // With only one piece to move, such as the fox, it is picked already.
  const origins = new Set(view.legal.filter((move) => move.target !== null).map((move) => move.origin));
  selected = origins.size === 1 && view.side === "fox" ? [...origins][0] : null;
  if (agentToAct()) selected = null;
  byId("position").value = view.position;
  analyse();
  draw();
  if (moved) board.animate(view.history.at(-1), before.pieces);
}

/** Replace the game with the server's answer. If it refuses, nothing changes and the page says why. */
async function change(route, body, { moved = false, then = {} } = {}) {
  const mine = ++ticket;
  clearTimeout(timer);
  document.querySelector("main").ariaBusy = true;
  const reply = await ask(route, body).catch((error) => error);
  if (mine !== ticket) return;
  const failed = reply instanceof Error;
  showError(failed ? reply.message : "");
  if (!failed) {
    Object.assign(state, typeof then === "function" ? then(reply) : then);
    adopt(reply, moved);
  } else if (view) {
    state.paused ||= route === "agent";
    draw();
  }
  document.querySelector("main").ariaBusy = false;
  if (view) schedule();
}

const show = (game, then) => change("view", { game }, { then });
const rewind = (count, then) => show({ ...view.game, actions: view.game.actions.slice(0, count) }, then);
const playMove = (move) => change("view", { game: view.game, move }, { moved: true });
const agentActs = () => change("agent", { game: view.game, agent: agentToAct() }, { moved: true });
const standardStart = (settings) => ({ kind: "fox_and_geese", settings });

function pick(hole) {
  if (view.result || agentToAct()) return;
  const name = (index) => view.board.holes[index].name;
  if (hole !== null && view.pieces[hole] === ".") {
    // The server judges the attempt, and explains a wrong one.
    if (selected !== null) playMove(`${name(selected)}-${name(hole)}`);
    else if (view.legal.some((move) => move.origin === null && move.target !== null)) playMove(`+${name(hole)}`);
    return;
  }
  selected = view.legal.some((move) => move.origin === hole) && (hole !== selected || view.side === "fox") ? hole : null;
  draw();
}

function undo() {
  const lastByPerson = view.history.findLastIndex((move) => !state.seats[move.side]);
  rewind(lastByPerson, lastByPerson < 0 ? { paused: true } : {});
}

function swapSides() {
  const match = { games: state.match.games + 1, points: matchTotals(view, state.match).map(({ points }) => points) };
  rewind(0, { match, paused: false, seats: { ...state.seats, fox: state.seats.geese, geese: state.seats.fox } });
}

function update(changes) {
  Object.assign(state, changes);
  // Asking again also drops the move of an agent that has just been paused or unseated.
  show(view.game);
}

async function save() {
  const players = Object.fromEntries(sides().map((side) => [side, state.seats[side] || "human"]));
  download(`${state.kind}.txt`, (await ask("save", { game: view.game, players })).text);
}

async function load({ target }) {
  const text = await readText(target.files[0]).finally(() => (target.value = ""));
  const then = (loaded) => (loaded.game.kind === "solitaire" ? { layout: "" } : { match: newMatch() });
  change("load", { text }, { then });
}

async function copy() {
  byId("position").select();
  if (navigator.clipboard) await navigator.clipboard.writeText(byId("position").value);
  else document.execCommand("copy");
}

function on(id, type, action) {
  byId(id).addEventListener(type, (event) => (async () => action(event))().catch((error) => showError(error.message)));
}

function connectControls() {
  for (const kind of Object.keys(state.games)) on(`pick-${kind}`, "click", () => show(state.games[kind]));
  for (const side of Object.keys(state.seats)) {
    on(`seat-${side}`, "change", ({ target }) => update({ seats: { ...state.seats, [side]: target.value } }));
  }
  for (const rule of ["nest_egg", "huffing"]) {
    on(rule, "change", () => show(standardStart({ nest_egg: byId("nest_egg").checked, huffing: byId("huffing").checked }), { match: newMatch() }));
  }
  on("layout", "change", ({ target: { value } }) => {
    const settings = catalog.boards.includes(value) ? { board: value } : { start: value };
    show({ kind: "solitaire", settings }, { layout: value });
  });
  on("restart", "click", () => (state.kind === "solitaire" ? rewind(0) : show(standardStart(view.game.settings))));
  on("new-match", "click", () => show(standardStart(view.game.settings), { match: newMatch() }));
  on("paste", "click", () => {
    show({ ...view.game, start: byId("position").value, actions: [] }, state.kind === "solitaire" ? { layout: "" } : {});
  });
  on("pass", "click", () => playMove("pass"));
  on("pause", "click", () => update({ paused: !state.paused }));
  on("step", "click", () => {
    state.paused = true;
    agentActs();
  });
  on("analyse", "change", ({ target }) => update({ analyse: target.checked }));
  on("analyst", "change", ({ target }) => update({ analyst: target.value }));
  on("to-blunder", "click", () => rewind(analysis.verdicts.indexOf("losing"), { paused: true }));
  on("load", "click", () => byId("file").click());
  on("file", "change", load);
  for (const [id, action] of Object.entries({ undo, swap: swapSides, save, copy })) on(id, "click", action);
}

async function begin() {
  const fresh = structuredClone(state);
  catalog = await ask("catalog");
  try {
    Object.assign(state, JSON.parse(sessionStorage.getItem(STORAGE_KEY)));
    await show(state.games[state.kind]);
  } catch {
    // Storage is blocked or damaged, so the page starts afresh below.
  }
  if (!view) await show(Object.assign(state, fresh).games.solitaire);
  connectControls();
}

begin().catch((error) => showError(error.message));
