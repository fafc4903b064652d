// Small helpers for building the page. Text is always set as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function tableRow(tag, cells) {
  return element("tr", "", ...cells.map((cell) => (cell.tagName === "TD" ? cell : element(tag, "", cell))));
}

/** `options` are [value, label] pairs. An open list is left alone unless its options change. */
export function fillSelect(select, options, chosen) {
  if (select.dataset.options !== JSON.stringify(options)) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  }
  select.value = chosen;
}

export const percent = (share) => `${Math.round(100 * share)}%`;
