'use strict';

/**
 * Returns the words of an element in lower case, with those of different cells kept apart.
 * @param {Element | null | undefined} element
 * @returns {string}
 */
const wordsOf = (element) => [...(element?.childNodes ?? [])].map((node) => node.textContent).join(' ').toLowerCase();

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
const all = (parent, selector) => [.../** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll(selector))];

/**
 * A run of the report: its line of the overview, its own part of the page, or both.
 * @typedef {object} Run
 * @property {HTMLElement | undefined} line
 * @property {HTMLElement | null} article
 * @property {string} words what is said of the run as a whole
 * @property {{row: HTMLElement, words: string}[]} rows
 */

/** @returns {Run[]} */
function findRuns() {
  const lines = all(document, '.runs tbody tr');
  return (lines.length ? lines : [undefined]).map((line) => {
    const article = /** @type {HTMLElement | null} */ (document.querySelector(line ? (line.querySelector('a')?.hash ?? ':not(*)') : 'article'));
    const heads = article ? all(article, 'h1, .lead, .attention, dl') : [];
    const rows = (article ? all(article, 'tbody tr') : []).map((row) => ({ row, words: wordsOf(row) + ' ' + wordsOf(row.closest('.group')?.firstElementChild) }));
    return { line, article, words: [line, ...heads].map(wordsOf).join(' '), rows };
  });
}

/**
 * Filters the report. A run that matches as a whole, as by its user or command, keeps all its tables.
 * Of another run only the matching rows are left.
 * @param {HTMLInputElement} filter
 */
function offerFilter(filter) {
  const runs = findRuns();
  /** @type {Set<HTMLDetailsElement>} The folds that the filter opened. */
  const unfolded = new Set();
  filter.hidden = false;
  filter.addEventListener('input', () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const fold of unfolded) fold.open = false;
    unfolded.clear();
    let shownRuns = 0;
    let hits = 0;
    for (const { line, article, words, rows } of runs) {
      const whole = words.includes(wanted);
      const hitsBefore = hits;
      for (const { row, words } of rows) {
        const hit = row.classList.toggle('hit', wanted !== '' && words.includes(wanted));
        row.hidden = !whole && !hit;
        hits += Number(hit);
      }
      const shown = whole || hits > hitsBefore;
      shownRuns += Number(shown);
      for (const part of [line, article]) if (part) part.hidden = !shown;
      for (const box of article ? all(article, 'section, .group, table, section > details, .columns, .roots') : []) {
        const hit = box.querySelector('.hit') !== null;
        box.hidden = !whole && !hit;
        if (hit && box instanceof HTMLDetailsElement && !box.open) {
          box.open = true;
          unfolded.add(box);
        }
      }
    }
    const result = `${shownRuns} of ${runs.length} runs and ${hits} of their rows match “${filter.value.trim()}”`;
    /** @type {HTMLOutputElement} */ (document.getElementById('matches')).value = wanted && result;
  });
}

const filter = document.getElementById('filter');
if (filter instanceof HTMLInputElement) offerFilter(filter);

// On a narrow screen the tables have no head, so a number or a list takes its column's name along.
for (const table of all(document, 'table:not(.timeline)')) {
  const names = all(table, 'th').map((head) => head.textContent);
  for (const cell of /** @type {HTMLTableCellElement[]} */ (all(table, 'td.n, td.who, .delivered td + td'))) {
    if (names[cell.cellIndex] && cell.textContent?.trim()) cell.dataset.label = `${names[cell.cellIndex]}:`;
  }
}

// Every delivered file is printed, also in a browser whose style sheets cannot open a fold.
addEventListener('beforeprint', () => all(document, 'details.printed').forEach((fold) => fold.setAttribute('open', '')));
