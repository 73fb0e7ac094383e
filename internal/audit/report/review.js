'use strict';

const boxes = [.../** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll('input[type=checkbox][name=item]'))];
const tickAll = /** @type {HTMLInputElement | null} */ (document.getElementById('tick-all'));
const signing = /** @type {HTMLElement | null} */ (document.querySelector('.signing'));

/** Says how many runs would be signed, and lets the buttons be pressed only if there is one. */
function countTicked() {
  const ticked = boxes.filter((box) => box.checked).length;
  /** @type {HTMLOutputElement} */ (document.getElementById('ticked')).value = `${ticked} chosen run${ticked === 1 ? '' : 's'}`;
  for (const button of /** @type {NodeListOf<HTMLButtonElement>} */ (document.querySelectorAll('button[name=meaning]'))) button.disabled = ticked === 0;
}

if (tickAll && signing) {
  tickAll.addEventListener('change', () => boxes.forEach((box) => (box.checked = tickAll.checked)));
  tickAll.form?.addEventListener('change', countTicked);
  addEventListener('pageshow', countTicked);
}

// A rejection needs a comment. The browser can say so before anything is sent.
signing?.addEventListener('click', ({ target }) => {
  if (target instanceof HTMLButtonElement) {
    /** @type {HTMLInputElement} */ (signing.querySelector('[name=comment]')).required = target.value === 'rejected';
  }
});

const chooser = /** @type {HTMLInputElement | null} */ (document.getElementById('by-content'));
chooser?.addEventListener('change', async () => {
  const file = chooser.files?.[0];
  if (!file) return;
  try {
    const hash = new Uint8Array(await crypto.subtle.digest('SHA-256', await file.arrayBuffer()));
    location.search = 'q=' + [...hash].map((byte) => byte.toString(16).padStart(2, '0')).join('');
  } catch {
    chooser.setCustomValidity('The browser cannot read this file, perhaps because it is too large. Search for what sha256sum prints of it.');
    chooser.reportValidity();
  }
});
