// What the console's pages do in the browser. Every page also works without this file.

/** While a form is on its way, another tap does nothing. After this long it may be sent again, and still acts once. */
const RESEND_MS = 8000;
/** The start of the name of the hidden field that holds what another field held at first. */
const WAS = "was:";

/** Why a page is no longer live, for each refusal by a hub that works. */
const LINK_BY_STATUS = new Map([
  [400, "gone"],
  [401, "signed-out"],
  [403, "gone"],
  [404, "gone"],
  [409, "gone"],
  [422, "gone"],
]);

/** @typedef {CustomEvent<{xhr: XMLHttpRequest, successful: boolean, shouldSwap: boolean}>} HtmxEvent */

/**
 * Handles one of htmx's events for the element that keeps the page up to date.
 * @param {string} name
 * @param {(event: HtmxEvent) => void} handle
 */
function onPoll(name, handle) {
  document.addEventListener(name, (event) => {
    if (event.target instanceof Element && event.target.id === "poll") handle(/** @type {HtmxEvent} */ (event));
  });
}

onPoll("htmx:beforeRequest", (event) => {
  if (document.hidden) event.preventDefault();
});

// An update would close a question that the user is about to answer.
onPoll("htmx:beforeSwap", (event) => {
  if (document.querySelector(".live :popover-open")) event.detail.shouldSwap = false;
});

onPoll("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
  const time = xhr.getResponseHeader("x-as-of");
  document.body.dataset.link = time ? "up" : (LINK_BY_STATUS.get(xhr.status) ?? "down");
  if (time) for (const shown of document.querySelectorAll(".as-of")) shown.textContent = time;
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  onPoll(failure, () => {
    document.body.dataset.link = "down";
  });
}

document.addEventListener("visibilitychange", () => document.getElementById("poll")?.dispatchEvent(new Event("wake")));

/**
 * Puts the changed fields of a form into the page's address, so that the browser's Back button shows them again.
 * @param {HTMLFormElement} form
 */
function keepEdits(form) {
  const address = new URL(form.dataset.keep ?? "", location.href);
  const fields = new FormData(form);
  for (const [name, value] of fields) {
    const was = fields.get(WAS + name);
    if (was === null || was === value) continue;
    address.searchParams.set(name, String(value));
    address.searchParams.set(WAS + name, String(was));
  }
  history.replaceState(null, "", address);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  if (form.ariaBusy === "true") return event.preventDefault();
  if (form.dataset.keep) keepEdits(form);
  form.ariaBusy = "true";
  setTimeout(() => form.removeAttribute("aria-busy"), RESEND_MS);
});

// A page that the browser has kept in memory is out of date, and its forms may have acted already.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});

for (const form of document.forms) if (form.dataset.submit !== undefined) form.requestSubmit();
