// Small helpers for drawing. Text is always set as text, never as markup.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;

export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function tableRow(tag, cells) {
  return element("tr", "", ...cells.map((cell) => (cell.tagName === "TD" ? cell : element(tag, "", cell))));
}

/** Leaves equal text alone, so that a selection stays and a screen reader does not repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const contents = new WeakMap();

/** Makes the children anew only when `content` has changed, so that focus and open lists survive a redraw. */
export function fill(node, content, make) {
  const key = JSON.stringify(content);
  if (contents.get(node) === key) return;
  contents.set(node, key);
  node.replaceChildren(...make(content));
}

export const fillLines = (node, lines) => fill(node, lines, () => lines.map((line) => element("p", "", line)));

/** `options` are [value, label] pairs. A `.choice` around the list shows the chosen label, wrapped if long. */
export function fillSelect(select, options, chosen) {
  fill(select, options, () => options.map(([value, label]) => new Option(label, value)));
  if (select.value !== String(chosen)) select.value = chosen;
  select.closest(".choice")?.setAttribute("data-chosen", select.selectedOptions[0]?.label ?? "");
}

/** A line that says what is waited for, with a bar and Cancel when the server has a long task. */
export function drawWait(node, text, progress) {
  const [words, bar, cancel] = node.children;
  node.hidden = !text;
  bar.hidden = cancel.hidden = !progress;
  setText(words, text && progress ? `${progress.title}: ${percent(progress.share)}` : (text ?? ""));
  setText(cancel, progress ? "Cancel" : "");
  if (progress) bar.value = progress.share;
}
