// What a person can ask for. Commands run one at a time and in order, so a click during a request is kept.
// Each asks the server first and dispatches after, so one that fails changes nothing.

import { MAX_NOTE, playersOf, writeNote } from "./credits.js";
import { download, readText, toClipboard } from "./files.js";
import { GAMES } from "./games.js";
import { isDecided } from "./match.js";
import { meaningOfClick, whyNoMove } from "./picking.js";
import { refusal } from "./refusals.js";
import { ask } from "./requests.js";
import { agentToAct, cutTo, deskOf, lastByPerson, lineAhead, newTable, sameStart, seated, sidesOf, tableOf } from "./state.js";
import { current, dispatch } from "./store.js";

const AT_THE_RECORD = ["paste", "loadFile", "save", "copy"]; // these answer beside their own buttons
const viewOf = (game, move) => ask("view", { game, move });
const cut = (game, count) => ({ ...game, actions: game.actions.slice(0, count) });
// A turn limit comes only with a record, and goes with it.
const beginning = ({ kind }, { max_cycles: _, ...settings }) => ({ kind, settings, start: null, actions: [] });
const hint = (line) => dispatch("told", "hint", line);
const play = async (state, move) => dispatch("personMoved", await viewOf(state.view.game, move));
const holeNamed = (state, name) => state.view.board.holes.findIndex((hole) => hole.name === name);

/** The settings of a named start, under the rules that are ticked. */
function startSettings({ kind, catalog, view }, name) {
  const switches = Object.fromEntries(GAMES[kind].switches.map((rule) => [rule, view.game.settings[rule]]));
  return { ...switches, ...catalog.starts[kind].find((start) => start.name === name).settings };
}

/** Where the history has run out, Undo still takes back the moves of the game. */
function takeBack(state) {
  const count = lastByPerson(state) < 0 ? state.view.history.length - 1 : lastByPerson(state);
  return { label: "move", table: cutTo(tableOf(state), count) };
}

async function followLine(state) {
  const { game } = state.view;
  dispatch("wentOn", await viewOf(cut({ ...game, actions: lineAhead(state).actions }, game.actions.length + 1)));
}

async function load(state, text, source) {
  const view = await ask("load", { text, game: state.view.game }).catch((error) => {
    throw new Error(`Cannot load ${source}: ${error.message.replace(/^the text[,:] /, "").replace(/^the text /, "it ")}`);
  });
  dispatch("loaded", view, source);
}

const COMMANDS = {
  async open(state, kind = state.kind) {
    if (!state.catalog) dispatch("catalogArrived", await ask("catalog"));
    const view = await viewOf(state.desks[kind].table.game).catch((error) => error);
    if (!(view instanceof Error)) dispatch("opened", view);
    else if (view.isRefusal) dispatch("openedAfresh", await viewOf(newTable(kind).game), view.message);
    else throw view;
  },

  /** The second click of a double click may pick a piece up, and does nothing else. */
  async click(state, name, isRepeat) {
    if (holeNamed(state, name) < 0) return;
    const { select, move, say } = meaningOfClick(state, holeNamed(state, name));
    if (isRepeat && !Number.isInteger(select)) return;
    if (move) await play(state, move);
    else if (say) hint(say);
    else dispatch("selected", select);
  },

  lift(state, name) {
    const { select, say } = meaningOfClick(state, holeNamed(state, name));
    if (Number.isInteger(select)) dispatch("selected", select);
    else if (say && !state.view.legal.some((move) => move.origin === holeNamed(state, name))) hint(say);
  },

  async drop(state, from, to) {
    const origin = holeNamed(state, from);
    const target = holeNamed(state, to);
    const why = whyNoMove(state) ?? state.view.stuck[origin];
    const capture = state.view.legal.find((move) => move.origin === origin && move.over === target);
    if (why && origin === target) await COMMANDS.click(state, from); // an unsteady click
    else if (why) hint(why);
    else if (target < 0) hint("Drop the piece on a green hole.");
    else if (origin !== target) await play(state, capture?.name ?? `${from}-${to}`);
  },

  letGo: () => dispatch("selected", null),
  pass: (state) => play(state, "pass"),
  pause: () => dispatch("paused"),
  resume: () => dispatch("resumed"),
  /** A seated agent makes its own move. In a person's seat, Step goes on along the line that was left. */
  step: (state) => (agentToAct(state) ? dispatch("stepped") : followLine(state)),

  async undo(state) {
    const step = deskOf(state).past.at(-1) ?? takeBack(state);
    dispatch("undone", await viewOf(step.table.game), step);
  },

  async redo(state) {
    const step = deskOf(state).future.at(-1);
    if (step) dispatch("redone", await viewOf(step.table.game));
    else await followLine(state);
  },

  /** `seen` is the game that was on screen at the click. */
  async goBack(state, seen, count) {
    const { game } = state.view;
    if (!sameStart(seen, game) || count >= game.actions.length) hint("The board is not past that move.");
    else dispatch("wentBack", await viewOf(cut(game, count)));
  },

  async restart(state) {
    const { game } = state.view;
    const { keepsStart } = GAMES[state.kind];
    dispatch("restarted", await viewOf(keepsStart ? cut(game, 0) : beginning(game, game.settings)), keepsStart);
  },

  async next(state) {
    const table = tableOf(state);
    if (isDecided(table, state.view)) await COMMANDS.newMatch(state);
    else if (table.puzzle) dispatch("restarted", await viewOf(cut(state.view.game, 0)), true);
    else dispatch("sidesSwapped", await viewOf(cut(state.view.game, 0)));
  },

  newMatch: async (state) => dispatch("matchRestarted", await viewOf(beginning(state, state.view.game.settings))),
  chooseStart: async (state, name) => dispatch("startChosen", await viewOf(beginning(state, startSettings(state, name)))),

  async switchRule(state, rule, on) {
    // By name, because the rows of a layout without the egg no longer say where it stood.
    const { game, start_name: name } = state.view;
    const settings = { ...game.settings, ...(name && startSettings(state, name)), [rule]: on };
    dispatch("ruleChanged", await viewOf(beginning(state, settings)));
  },

  seat: (state, side, name) => dispatch("seatChosen", side, name),
  setMatchLength: (state, length) => dispatch("matchLengthChosen", length),
  deal: (state, level, side) => dispatch("puzzleWanted", level, side),
  analyse: (state, on) => dispatch("analysisSwitched", on),
  chooseAnalyst: (state, name) => dispatch("analystChosen", name),
  retryAnalysis: () => dispatch("analysisRetried"),
  buildTable: () => dispatch("tableWanted"),

  /** Whatever waited for the task then fails, and says so. */
  async cancel(state) {
    if (state.progress) await ask("cancel", { title: state.progress.title });
  },

  async paste(state, text) {
    if (!text.trim()) throw new Error("The box is empty. Paste a position, a list of moves or a record into it.");
    await load(state, text, "the text");
  },

  loadFile: async (state, file) => load(state, await readText(file), file.name),

  /** A side that has not moved yet is credited to its seat, so that loading can fill that seat. */
  async save(state) {
    const note = (side) => {
      const names = playersOf(tableOf(state).credits, side);
      return writeNote(names.length ? names : [seated(state, side)]);
    };
    const players = Object.fromEntries(sidesOf(state.view).map((side) => [side, note(side)]));
    const task = tableOf(state).puzzle?.task.slice(0, MAX_NOTE);
    download(`${state.kind}.txt`, (await ask("save", { game: state.view.game, players, task })).text);
  },

  async copy(state) {
    const { text } = await ask("copy", { game: state.view.game });
    await toClipboard(text);
    const what = text === state.view.position ? "the position" : "the whole record, since the position alone would not bring this game back";
    dispatch("told", "hint", `Copied ${what}.`, "record");
  },

  /** For the answers that opponent.js and dealer.js wait for outside the queue. */
  deliver: (state, isStillWanted, ...action) => isStillWanted(state) && dispatch(...action),
};

async function perform(name, details) {
  try {
    // Until a game is open, every command but the choice of a game is another try at opening it.
    if (!current().view && name !== "open") await COMMANDS.open(current());
    const why = refusal(current(), name);
    if (why) hint(why);
    else await COMMANDS[name](current(), ...details);
  } catch (error) {
    dispatch("told", "error", error.message, AT_THE_RECORD.includes(name) ? "record" : "board");
  } finally {
    dispatch("commandEnded");
  }
}

let queue = Promise.resolve();

export function run(name, ...details) {
  dispatch("commandQueued", name);
  queue = queue.then(() => perform(name, details)).catch(reportError);
  return queue;
}
