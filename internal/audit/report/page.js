'use strict';

const filter = /** @type {HTMLInputElement} */ (document.getElementById('filter'));
const matches = /** @type {HTMLOutputElement} */ (document.getElementById('matches'));

/**
 * Returns the words of an element in lower case, with those of different cells kept apart.
 * @param {Element | null | undefined} element
 * @returns {string}
 */
const wordsOf = (element) => [...(element?.childNodes ?? [])].map((node) => node.textContent).join(' ').toLowerCase();

/** @type {{row: HTMLElement, words: string}[]} */
const rows = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('tbody tr'))].map((row) => ({
  row,
  words: wordsOf(row) + ' ' + wordsOf(row.closest('.group')?.firstElementChild),
}));

/** @type {Set<HTMLDetailsElement>} The folds that the filter opened. */
const unfolded = new Set();

/** Shows the rows that hold the filter's text, and says that the page is filtered. */
function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  let shown = 0;
  for (const { row, words } of rows) {
    row.hidden = !words.includes(wanted);
    shown += row.hidden ? 0 : 1;
  }
  for (const fold of unfolded) fold.open = false;
  unfolded.clear();
  const boxes = document.querySelectorAll('section, .group, table, section > details');
  for (const box of /** @type {NodeListOf<HTMLElement>} */ (boxes)) {
    box.hidden = wanted !== '' && !box.querySelector('tbody tr:not([hidden])');
    if (wanted && !box.hidden && box instanceof HTMLDetailsElement && !box.open) {
      box.open = true;
      unfolded.add(box);
    }
  }
  matches.value = wanted ? `${shown} of ${rows.length} rows match “${filter.value.trim()}”` : '';
}

filter.addEventListener('input', applyFilter);
filter.hidden = false;

// On a narrow screen the tables have no head, so a number or a list takes its column's name along.
for (const table of document.querySelectorAll('table:not(.timeline)')) {
  const names = [...table.querySelectorAll('th')].map((head) => head.textContent);
  for (const cell of /** @type {NodeListOf<HTMLTableCellElement>} */ (table.querySelectorAll('td.n, td.who, .delivered td + td'))) {
    if (names[cell.cellIndex] && cell.textContent?.trim()) cell.dataset.label = `${names[cell.cellIndex]}:`;
  }
}
