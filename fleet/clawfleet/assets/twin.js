// The simulator's live panel: it asks for frames, and sends the visitors' coins, joysticks and buttons.

import { draw } from "./drawing.js";

/** @typedef {import("./drawing.js").Frame} Frame */

const KEYS = { ArrowLeft: "left", ArrowRight: "right", ArrowUp: "back", ArrowDown: "forward", " ": "grab" };
const SECOND_KEYS = { a: "second-left", d: "second-right", w: "second-back", s: "second-forward", e: "second-grab" };
/** The games that each side has in a match. */
const ROUNDS = 3;
/** The cabinet would take a shorter press of its button for noise. */
const MIN_GRAB_MS = 100;
/** A win is shown for this long, and then until somebody plays again. */
const MIN_WIN_MS = 4000;
const INPUTS_WITHOUT_TEXT = ["button", "checkbox", "color", "file", "image", "radio", "range", "reset", "submit"];

/** Whether the element needs the keys for typing. @type {(target: EventTarget | null) => boolean} */
function takesText(target) {
  if (target instanceof HTMLInputElement) return !INPUTS_WITHOUT_TEXT.includes(target.type);
  return target instanceof HTMLElement && (target.isContentEditable || target.matches("textarea, select"));
}

/**
 * Gives the function that takes each frame, and shows the banner when a prize has fallen through the chute.
 * @type {(banner: HTMLElement) => (frame: Frame, lastTouched: number) => void}
 */
function watchForWins(banner) {
  /** @type {Frame["counts"] | undefined} */
  let before;
  let [isVisitorsGame, wonAt] = [false, 0];
  return ({ counts, player }, lastTouched) => {
    if (before && counts.closings > before.closings) isVisitorsGame = !player && lastTouched > 0;
    const mayHideAt = wonAt + MIN_WIN_MS;
    if (before && counts.delivered > before.delivered) {
      wonAt = Date.now();
      banner.textContent = (isVisitorsGame ? banner.dataset.visitor : banner.dataset.other) ?? "";
      banner.classList.toggle("yours", isVisitorsGame);
    } else if (Date.now() > mayHideAt && (player || lastTouched > mayHideAt || !isVisitorsGame)) {
      banner.textContent = "";
      banner.classList.remove("yours");
    }
    before = counts;
  };
}

/**
 * Gives the function that takes each frame of a cabinet with two claws, and shows the games, the scores and the result.
 * A match begins when a visitor starts a game while both claws are at home. Only each claw's first games count.
 * @type {(board: HTMLElement, banner: HTMLElement) => (frame: Frame) => void}
 */
function keepScore(board, banner) {
  /** @type {{start: Frame["counts"], games: number, points: number, isDone: boolean}[]} */
  let sides = [];
  let wasAtHome = false;
  return (frame) => {
    const claws = [frame, frame.other ?? frame];
    const isOver = () => sides.every((side) => side.isDone);
    // The counts go back to zero when the first claw's daemon starts again.
    if (frame.player || frame.counts.closings < (sides[0]?.start.closings ?? 0)) sides = [];
    if (isOver() && wasAtHome && !frame.player && claws.some((claw) => claw.powered && !claw.player)) {
      sides = claws.map((claw) => ({ start: claw.counts, games: 0, points: 0, isDone: false }));
    }
    wasAtHome = claws.every((claw) => !claw.powered && !claw.player);
    claws.forEach(({ counts, powered }, index) => {
      const side = sides[index];
      if (!side || side.isDone) return;
      [side.games, side.points] = [counts.closings - side.start.closings, counts.points - side.start.points];
      side.isDone = side.games >= ROUNDS && !powered;
    });
    const [first = 0, second = 0] = sides.map((side) => side.points);
    const isShared = frame.cabinet.layout === "co-op";
    const texts = { first, second, shared: Math.max(first, second), games: sides.map((side) => side.games).join(" : ") };
    for (const [name, text] of Object.entries(texts)) {
      board.querySelector(`[data-score=${name}]`)?.replaceChildren(sides.length > 0 ? `${text}` : "—");
    }
    const winner = first === second ? "draw" : first > second ? "first" : "second";
    const result = isShared ? (texts.shared > 0 ? "together" : "nothing") : winner;
    const text = board.dataset[sides.length === 0 ? "waiting" : isOver() ? result : "playing"] ?? "";
    if (banner.textContent !== text) banner.textContent = text;
  };
}

/** @param {HTMLElement} panel */
function run(panel) {
  const canvas = /** @type {HTMLCanvasElement} */ (panel.querySelector("canvas"));
  const overlay = /** @type {HTMLInputElement} */ (panel.querySelector("input[type=checkbox]"));
  /** @type {(name: string, text: string) => void} */
  const say = (name, text) => panel.querySelector(`[data-shows=${name}]`)?.replaceChildren(text);
  const banner = /** @type {HTMLElement} */ (panel.querySelector("[data-shows=win]"));
  const board = /** @type {HTMLElement | null} */ (panel.querySelector(".scores"));
  /** @type {(frame: Frame, lastTouched: number) => void} */
  const showResults = board ? keepScore(board, banner) : watchForWins(banner);
  const keys = new Map(Object.entries({ ...KEYS, ...(board ? SECOND_KEYS : { c: "coin" }) }));
  /** @type {Set<string>} */
  const held = new Set();
  /** Each claw's last request, so that one person's presses do not wait for the other's. */
  const sent = [Promise.resolve(), Promise.resolve()];
  let lastTouched = 0;

  /** Presses go one after another, so that no release overtakes its press. @type {(control: string, on: boolean) => void} */
  function work(control, on) {
    if (on ? held.has(control) : !held.delete(control)) return;
    if (on) held.add(control);
    lastTouched = Date.now();
    panel.querySelector(`[data-control=${control}]`)?.classList.toggle("held", on);
    const request = { method: "POST", headers: { "x-csrf-token": panel.dataset.csrf ?? "" }, keepalive: true };
    const send = () => fetch(`${panel.dataset.twin}/${on ? "press" : "release"}?control=${control}`, request);
    const hold = () => on && control.endsWith("grab") && new Promise((done) => setTimeout(done, MIN_GRAB_MS));
    const claw = control.startsWith("second-") ? 1 : 0;
    sent[claw] = Promise.resolve(sent[claw]).then(send).then(hold).then(() => {}, () => {});
  }

  for (const button of panel.querySelectorAll("button")) {
    const control = button.dataset.control ?? "";
    button.addEventListener("pointerdown", () => work(control, true));
    // A screen reader clicks with no pointer and no key.
    button.addEventListener("click", (event) => {
      if (event.detail > 0 || held.has(control)) return;
      work(control, true);
      setTimeout(() => work(control, false), 200);
    });
    button.addEventListener("contextmenu", (event) => event.preventDefault());
    for (const end of ["pointerup", "pointercancel", "pointerleave"]) {
      button.addEventListener(end, () => work(control, false));
    }
  }
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const focused = event.target instanceof HTMLElement ? event.target.dataset.control : undefined;
    const control = event.key === "Enter" ? focused : keys.get(event.key.length === 1 ? event.key.toLowerCase() : event.key);
    const isForBrowser = event.ctrlKey || event.metaKey || event.altKey || takesText(event.target);
    if (!control || (isForBrowser && !held.has(control))) return;
    // Otherwise the key would also scroll the page, or press the button that has the focus.
    event.preventDefault();
    work(control, event.type === "keydown");
  }
  // The keys work wherever the focus is. A user who may only watch has no controls, and keeps the keys for scrolling.
  if (panel.querySelector("[data-control]")) {
    document.addEventListener("keydown", onKey);
    document.addEventListener("keyup", onKey);
  }
  // Space grabs, so the switch takes Enter.
  overlay.addEventListener("keydown", (event) => event.key === "Enter" && !event.repeat && overlay.click());
  const letGo = () => {
    for (const control of held) work(control, false);
  };
  window.addEventListener("blur", letGo);
  window.addEventListener("pagehide", letGo);

  async function look() {
    let pause = 1000;
    try {
      const response = await fetch(`${panel.dataset.twin}/frame${overlay.checked ? "?all" : ""}`);
      const frame = /** @type {Frame} */ (await response.json());
      draw(canvas, frame, canvas.dataset);
      showResults(frame, lastTouched);
      const best = frame.scores?.best;
      const grip = (frame.contacts ?? []).filter((one) => one.claw).map((one) => Math.hypot(...one.force));
      say("display", frame.display);
      say("volts", `${frame.volts.toFixed(1)} V`);
      say("force", `${grip.reduce((sum, force) => sum + force, 0).toFixed(1)} N`);
      say("score", best?.score.toFixed(2) ?? "");
      pause = frame.moving || Date.now() - lastTouched < 1000 ? 25 : 250;
    } catch {
      say("display", "—");
    }
    // A tab that nobody sees gets no animation frames, and so asks for nothing.
    setTimeout(() => requestAnimationFrame(look), pause);
  }
  look();
}

for (const panel of document.querySelectorAll("[data-twin]")) {
  if (panel instanceof HTMLElement) run(panel);
}
