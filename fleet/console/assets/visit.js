// Keeps what a collector types on the phone, and sends it until the hub answers. The form also works without this file.
// The hub saves a cabinet's line once under one visit's id, so it is always safe to send a visit again.

const RETRY_MS = 5000;
const TIMEOUT_MS = 20000;
/** Typing into one of these fields means that the cabinet's box has just been emptied, or its meter read. */
const TIMED_FIELDS = ["counted", "bag", "cash"];
/** A timed field that is changed later than this belongs to a new emptying. */
const SAME_VISIT_MS = 60 * 60 * 1000;

/**
 * @typedef {object} Draft
 * @property {string} id The visit's id.
 * @property {Record<string, string>} values What was typed, by the name of the field.
 * @property {Record<string, number>} times When each cabinet was emptied, by this phone's clock.
 * @property {number} typedAt When something was last typed.
 * @property {boolean} isWaiting Save has been pressed, and the hub has not answered.
 */

/**
 * @param {string} id
 * @param {boolean} isShown
 */
function show(id, isShown) {
  document.getElementById(id)?.toggleAttribute("hidden", !isShown);
}

/**
 * @param {string} key
 * @returns {Draft | null}
 */
function load(key) {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/**
 * A browser may refuse to store anything. What was typed then lasts as long as the page.
 * @param {string} key
 * @param {Draft | null} draft
 */
function store(key, draft) {
  try {
    if (draft) localStorage.setItem(key, JSON.stringify(draft));
    else localStorage.removeItem(key);
  } catch {}
}

/**
 * The id of the cabinet that a field such as `counted:mall-07` belongs to.
 * @param {string} name
 */
function cabinetOf(name) {
  return name.slice(name.indexOf(":") + 1);
}

/** @param {[string, string]} field */
function isTyped([name, value]) {
  return value.trim() !== "" && !name.startsWith("currency:");
}

/**
 * Adds the lines of cabinets that have left the site since they were typed, so that they are saved too.
 * @param {HTMLFormElement} form
 * @param {Draft} draft
 */
function addMovedCabinets(form, draft) {
  const shown = new FormData(form).getAll("cabinet");
  const fields = Object.entries(draft.values);
  const moved = [...new Set(fields.filter(isTyped).map(([name]) => cabinetOf(name)))].filter((id) => !shown.includes(id));
  for (const id of moved) {
    const line = [["cabinet", id], [`age_s:${id}`, ""], ...fields.filter(([name]) => cabinetOf(name) === id)];
    for (const [name, value] of line) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
  }
  form.querySelector("#moved b")?.append(moved.join(", "));
  show("moved", moved.length > 0);
}

/**
 * Links to each site whose visit this phone has not saved.
 * @param {HTMLElement} notice
 */
function listDrafts(notice) {
  const prefix = notice.dataset.prefix ?? "";
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix))) {
    const site = key.slice(prefix.length);
    const href = `/visit?${new URLSearchParams({ site })}`;
    notice.append(" ", Object.assign(document.createElement("a"), { href, textContent: site, className: "button small" }));
    notice.hidden = false;
  }
}

/** @param {HTMLFormElement} form */
function keepVisit(form) {
  const key = form.dataset.draft ?? "";
  /** @param {string} name */
  const field = (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
  const typed = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("input[type=text], select")]);
  const currencies = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("input[name^='currency:']")]);
  const kept = load(key);
  if (kept) addMovedCabinets(form, kept);
  const cabinets = new FormData(form).getAll("cabinet").map(String);
  /** @type {Draft} */
  const draft = kept ?? { id: field("visit").value, values: {}, times: {}, typedAt: 0, isWaiting: false };
  let isSending = false;

  function remember() {
    for (const input of [...typed, ...currencies]) draft.values[input.name] = input.value;
    for (const cabinet of cabinets) {
      if (TIMED_FIELDS.some((name) => draft.values[`${name}:${cabinet}`]?.trim())) draft.times[cabinet] ??= Date.now();
      else delete draft.times[cabinet];
    }
    store(key, Object.entries(draft.values).some(isTyped) ? draft : null);
  }

  /** @param {boolean} isWaiting */
  function setWaiting(isWaiting) {
    draft.isWaiting = isWaiting;
    remember();
    if (!isWaiting) show("unsent", false);
  }

  async function send() {
    if (isSending || !draft.isWaiting) return;
    isSending = true;
    for (const cabinet of cabinets) {
      const time = draft.times[cabinet];
      field(`age_s:${cabinet}`).value = time ? String(Math.max(0, Math.floor((Date.now() - time) / 1000))) : "";
    }
    const sent = JSON.stringify(draft.values);
    const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
    const request = { method: "POST", body, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const answer = await fetch("/visit", request).catch(() => null);
    if (sent !== JSON.stringify(draft.values)) {
      // More was typed meanwhile, so the collector has not finished.
      isSending = false;
    } else if (!answer || answer.status >= 500) {
      isSending = false;
      show("unsent", true);
    } else if (answer.redirected && new URL(answer.url).pathname === "/visit") {
      store(key, null);
      location.assign(answer.url);
    } else {
      // The hub has refused it, or the session has ended. The page that says so comes from a plain submission.
      setWaiting(false);
      form.submit();
    }
  }

  if (kept) {
    field("visit").value = draft.id;
    for (const input of typed) input.value = draft.values[input.name] ?? input.value;
    const when = new Date(draft.typedAt).toLocaleString(document.documentElement.lang);
    document.getElementById("typed")?.append(`(${when})`);
    show("restored", !document.querySelector(".notice.bad:not(.link-lost)"));
  }
  // A number that is half typed must not be sent, so typing ends the waiting until Save is pressed again.
  form.addEventListener("input", ({ target }) => {
    const { name } = /** @type {HTMLInputElement} */ (target);
    const isOld = Date.now() - (draft.times[cabinetOf(name)] ?? 0) > SAME_VISIT_MS;
    if (isOld && TIMED_FIELDS.some((timed) => name.startsWith(`${timed}:`))) delete draft.times[cabinetOf(name)];
    draft.typedAt = Date.now();
    setWaiting(false);
  });
  document.getElementById("discard")?.addEventListener("click", () => {
    store(key, null);
    location.assign(`/visit?${new URLSearchParams({ site: field("site").value })}`);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    event.stopPropagation();
    setWaiting(true);
    send();
  });
  addEventListener("online", send);
  setInterval(send, RETRY_MS);
  send();
}

const visit = document.getElementById("visit");
if (visit instanceof HTMLFormElement) keepVisit(visit);
const drafts = document.getElementById("drafts");
if (drafts) listDrafts(drafts);
