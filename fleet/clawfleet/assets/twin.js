// The twin's live panel: draws its frames, and sends the visitor's coins, joystick and button to its socket.
// Lengths are millimetres: x to the right, y up, z away from the player.

/**
 * @typedef {[number, number, number]} Point
 * @typedef {{shape: string, half: Point, at: Point, turn: [number, number, number, number]}} Prize
 * @typedef {{at: [number, number], score: number, reach: number, contact: number, enclosure: number}} Drop
 * @typedef {object} Frame
 * @property {{size: Point, chute: number, lip: number}} cabinet
 * @property {Point} gantry
 * @property {number} slack
 * @property {{at: Point, radius: number}} head
 * @property {Point[][]} fingers
 * @property {Prize[]} prizes
 * @property {number} volts
 * @property {string} display
 * @property {boolean} moving
 * @property {boolean} player Whether a simulated player is at the controls.
 * @property {{closings: number, delivered: number}} counts
 * @property {{at: Point, force: Point, claw: boolean}[]} [contacts]
 * @property {{grid: Point[], best: Drop}} [scores]
 * @typedef {(point: Point) => Point} View From the cabinet to x and y on the canvas, and pixels a millimetre there.
 */

const KEYS = new Map([
  ["ArrowLeft", "left"],
  ["ArrowRight", "right"],
  ["ArrowUp", "back"],
  ["ArrowDown", "forward"],
  [" ", "grab"],
  ["c", "coin"],
]);
const HUES = [345, 35, 200, 150, 275, 55];
const MILLIMETRES_A_NEWTON = 22;
/** The cabinet would take a shorter press of its button for noise. */
const MIN_GRAB_MS = 100;
/** A win is shown for this long, and then until somebody plays again. */
const MIN_WIN_MS = 4000;
const INPUTS_WITHOUT_TEXT = ["button", "checkbox", "color", "file", "image", "radio", "range", "reset", "submit"];

/** @type {(a: Point, b: Point, times?: number) => Point} */
const add = (a, b, times = 1) => [a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times];
/** @type {(a: Point, b: Point) => Point} */
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

/** A point of a prize, in the cabinet. @type {(prize: Prize, local: Point) => Point} */
function place({ at, turn: [x, y, z, w] }, local) {
  const twist = cross([x, y, z], local);
  return add(add(add(at, local), twist, 2 * w), cross([x, y, z], twist), 2);
}

/** @type {(pen: CanvasRenderingContext2D, view: View, points: Point[], colour: string, width?: number) => void} */
function trace(pen, view, points, colour, width) {
  const seen = points.map(view);
  pen.beginPath();
  for (const [x, y] of seen) pen.lineTo(x, y);
  pen.strokeStyle = pen.fillStyle = colour;
  pen.lineWidth = (width ?? 0) * (seen[0]?.[2] ?? 1);
  // With no width it is a face.
  if (width) pen.stroke();
  else pen.fill();
}

/** A rod with round ends; a ball is one of no length. @type {typeof trace} */
const rod = (pen, view, [from = [0, 0, 0], to = from], colour, width) =>
  trace(pen, view, [from, add(to, [0.1, 0, 0])], colour, width);

/** @type {(pen: CanvasRenderingContext2D, view: View, prize: Prize, hue: number) => void} */
function drawPrize(pen, view, prize, hue) {
  const [length, height, width] = prize.half;
  if (prize.shape !== "box") {
    const ends = [-1, 1].map((end) => place(prize, [end * (length - width), 0, 0]));
    rod(pen, view, ends, `hsl(${hue} 55% 32%)`, 2 * width);
    rod(pen, view, ends, `hsl(${hue} 75% 62%)`, 2 * width - 6);
    rod(pen, view, ends.map((end) => add(end, [-0.3, 0.3, 0.1], width)), `hsl(${hue} 85% 76%)`, 0.6 * width);
    return;
  }
  for (const face of [0, 1, 2, 3, 4, 5]) {
    const [axis, side] = [face % 3, face < 3 ? 1 : -1];
    const corners = [[1, 1], [-1, 1], [-1, -1], [1, -1]].map(([u = 0, v = 0]) => {
      const [x = 0, y = 0, z = 0] = [0, 1, 2].map((index) => [side, u * side, v][(index + 3 - axis) % 3]);
      return place(prize, [x * length, y * height, z * width]);
    });
    const [a, b, c] = corners.map(view);
    // A face whose corners run the other way round is turned away.
    if (a && b && c && cross(add(b, a, -1), add(c, a, -1))[2] > 0) {
      trace(pen, view, corners, `hsl(${hue} 70% ${46 + 10 * axis}%)`);
    }
  }
}

/** @type {(pen: CanvasRenderingContext2D, view: View, frame: Frame, depth: (point: Point) => number) => void} */
function drawCabinet(pen, view, frame, depth) {
  const { size: [x, y, z], chute, lip } = frame.cabinet;
  const { gantry, head } = frame;
  trace(pen, view, [[0, 0, z], [x, 0, z], [x, y, z], [0, y, z]], "#1d2540");
  for (const side of [0, x]) trace(pen, view, [[side, 0, 0], [side, 0, z], [side, y, z], [side, y, 0]], "#182036");
  trace(pen, view, [[0, 0, 0], [x, 0, 0], [x, 0, z], [0, 0, z]], "#343f63");
  trace(pen, view, [[0, 0, 0], [chute, 0, 0], [chute, 0, chute], [0, 0, chute]], "#05070d");
  trace(pen, view, [gantry, [gantry[0], 0, gantry[2]]], "#ffffff30", 2);

  /** @type {[Point, () => void][]} */
  const parts = frame.prizes.map((prize, index) => [
    prize.at,
    () => prize.at[1] > -60 && drawPrize(pen, view, prize, HUES[index % HUES.length] ?? 0),
  ]);
  for (const [ex, ez] of /** @type {[number, number][]} */ ([[0, chute], [chute, 0]])) {
    /** @type {Point[]} */
    const fence = [[ex, 0, ez], [chute, 0, chute], [chute, lip, chute], [ex, lip, ez]];
    parts.push([[chute, lip / 2, (ez + chute) / 2], () => trace(pen, view, fence, "#9fd8ff38")]);
  }
  for (const finger of frame.fingers) {
    parts.push([finger[2] ?? head.at, () => trace(pen, view, finger, "#e4e9f2", 0.32 * head.radius)]);
  }
  const top = add(head.at, [0, head.radius / 2, 0]);
  const sag = add(add(gantry, add(top, gantry, -1), 0.8), [frame.slack, 0, 0]);
  parts.push([head.at, () => rod(pen, view, [top], frame.volts > 0 ? "#ffc94d" : "#aab3c5", 2 * head.radius)]);
  trace(pen, view, [gantry, sag, top], "#c9d1e0", 3);
  for (const [, draw] of parts.sort((a, b) => depth(b[0]) - depth(a[0]))) draw();
  trace(pen, view, [[0, y, gantry[2]], [x, y, gantry[2]]], "#8792adb0", 8);
  rod(pen, view, [add(gantry, [-14, 0, 0]), add(gantry, [14, 0, 0])], "#8792adb0", 20);
}

/** @type {(pen: CanvasRenderingContext2D, view: View, frame: Frame) => void} */
function drawContacts(pen, view, frame) {
  for (const { at, force, claw } of frame.contacts ?? []) {
    const colour = claw ? "#ff4d4d" : "#7dffb0";
    const shortened = Math.min(1, 8 / Math.hypot(...force));
    trace(pen, view, [at, add(at, force, MILLIMETRES_A_NEWTON * shortened)], colour, claw ? 4 : 2);
    rod(pen, view, [at], colour, claw ? 11 : 6);
  }
}

/** @type {(canvas: HTMLCanvasElement, frame: Frame) => void} */
function draw(canvas, frame) {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const [x, y, z] = frame.cabinet.size;
  const split = canvas.width * 0.56;
  pen.lineCap = pen.lineJoin = "round";
  pen.fillStyle = "#0e1322";
  pen.fillRect(0, 0, canvas.width, canvas.height);

  const near = 0.92 * Math.min(split / x, canvas.height / y);
  /** @type {View} */
  const front = (point) => {
    const scale = (near * 2 * z) / (2 * z + point[2]);
    const eye = canvas.height / 2 - 0.3 * y * near;
    return [split / 2 + (point[0] - x / 2) * scale, eye - (point[1] - 0.8 * y) * scale, scale];
  };
  const flat = 0.94 * Math.min((canvas.width - split) / x, canvas.height / z);
  /** @type {View} */
  const above = (point) => [split + point[0] * flat, canvas.height / 2 - (point[2] - z / 2) * flat, flat];
  drawCabinet(pen, front, frame, (point) => point[2] - point[1] / 2);
  drawCabinet(pen, above, frame, (point) => -point[1]);
  drawContacts(pen, front, frame);
  if (frame.scores) {
    const { grid, best } = frame.scores;
    trace(pen, above, [[0, 0, 0], [x, 0, 0], [x, 0, z], [0, 0, z]], "#0e132290");
    for (const [gx, gz, score] of grid) rod(pen, above, [[gx, 0, gz]], "#ffe600", 3 + 24 * Math.sqrt(score));
    for (const arm of /** @type {Point[]} */ ([[22, 0, 0], [0, 0, 22]])) {
      trace(pen, above, [-1, 1].map((end) => add([best.at[0], 0, best.at[1]], arm, end)), "#ff4d4d", 5);
    }
  }
}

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

/** @param {HTMLElement} panel */
function run(panel) {
  const canvas = /** @type {HTMLCanvasElement} */ (panel.querySelector("canvas"));
  const overlay = /** @type {HTMLInputElement} */ (panel.querySelector("input[type=checkbox]"));
  /** @type {(name: string, text: string) => void} */
  const say = (name, text) => panel.querySelector(`[data-shows=${name}]`)?.replaceChildren(text);
  const showWin = watchForWins(/** @type {HTMLElement} */ (panel.querySelector("[data-shows=win]")));
  /** @type {Set<string>} */
  const held = new Set();
  let [sent, lastTouched] = [Promise.resolve(), 0];

  /** Presses go one after another, so that no release overtakes its press. @type {(control: string, on: boolean) => void} */
  function work(control, on) {
    if (on ? held.has(control) : !held.delete(control)) return;
    if (on) held.add(control);
    lastTouched = Date.now();
    panel.querySelector(`[data-control=${control}]`)?.classList.toggle("held", on);
    const request = { method: "POST", headers: { "x-csrf-token": panel.dataset.csrf ?? "" }, keepalive: true };
    const send = () => fetch(`${panel.dataset.twin}/${on ? "press" : "release"}?control=${control}`, request);
    const hold = () => on && control === "grab" && new Promise((done) => setTimeout(done, MIN_GRAB_MS));
    sent = sent.then(send).then(hold).then(() => {}, () => {});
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
    const control = event.key === "Enter" ? focused : KEYS.get(event.key.length === 1 ? event.key.toLowerCase() : event.key);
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
      draw(canvas, frame);
      showWin(frame, lastTouched);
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
