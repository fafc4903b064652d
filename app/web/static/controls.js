// Connects each control to its command.

import { connectBoard } from "./board-input.js";
import { run } from "./commands.js";
import { byId } from "./elements.js";
import { GAMES } from "./games.js";
import { guardPresses } from "./presses.js";
import { current, subscribe } from "./store.js";

const onClick = (id, action) => byId(id).addEventListener("click", action);
const onChange = (id, action) => byId(id).addEventListener("change", ({ target }) => action(target));
const showBoard = () => byId("caption").scrollIntoView({ block: "nearest" });

async function load(command, source) {
  await run(command, source);
  if (current().message?.tone !== "error") showBoard();
  else byId("record-message").scrollIntoView({ block: "nearest" });
}

function goBack({ target }) {
  if (target.dataset.ply) run("goBack", current().view.game, Number(target.dataset.ply));
}

function connectMoves() {
  onClick("moves", goBack);
  byId("moves").addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const buttons = [...byId("moves").querySelectorAll("button")];
    (event.target.dataset.ply ? buttons[buttons.indexOf(event.target) + step] : buttons.at(-1))?.focus();
  });
}

function connectRecord() {
  onClick("paste", () => load("paste", byId("text").value));
  onClick("load", () => byId("file").click());
  onChange("file", (input) => {
    if (input.files.length) load("loadFile", input.files[0]);
    input.value = "";
  });
  onClick("copy", () => {
    getSelection().selectAllChildren(byId("position"));
    run("copy");
  });
  // Left to the browser, a dropped file would take the page's place.
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    load("loadFile", event.dataTransfer.files[0]);
  });
}

export function connectControls() {
  guardPresses();
  connectBoard();
  connectMoves();
  connectRecord();
  for (const button of document.querySelectorAll("[data-command]")) {
    button.addEventListener("click", () => {
      // A second Pass before the first is drawn would be made for the other player.
      const { command } = button.dataset;
      if (!(command === "pass" && current().pending.includes(command))) run(command);
    });
  }
  const sides = new Set(Object.values(GAMES).flatMap(({ seats }) => Object.keys(seats)));
  for (const side of sides) onChange(`seat-${side}`, ({ value }) => run("seat", side, value));
  for (const [kind, { switches }] of Object.entries(GAMES)) {
    onClick(`pick-${kind}`, () => run("open", kind));
    for (const rule of switches) onChange(rule, ({ checked }) => run("switchRule", rule, checked));
  }
  onChange("layout", ({ value }) => value && run("chooseStart", value));
  onChange("match-length", ({ value }) => run("setMatchLength", Number(value)));
  onChange("analyse", ({ checked }) => run("analyse", checked));
  onChange("analyst", ({ value }) => run("chooseAnalyst", value));
  onClick("slips", goBack);
  onClick("deal", () => run("deal", byId("level").value, byId("puzzle-side").hidden ? null : byId("puzzle-side").value));
  subscribe((state, before) => state.dealing && !before.dealing && showBoard());
  onClick("help-open", () => byId("help").showModal());
}
