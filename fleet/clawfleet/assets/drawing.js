// Draws one frame of the simulator, from the front and from above.
// Lengths are millimetres: x to the right, y up, z away from the player.

/**
 * @typedef {[number, number, number]} Point
 * @typedef {{shape: string, half: Point, at: Point, turn: [number, number, number, number], rods: [Point, Point, number][]}} Prize
 * @typedef {{at: [number, number], score: number, reach: number, contact: number, enclosure: number}} Drop
 * @typedef {{joints: Point[], angles: number[]}} Arm
 * @typedef {object} Claw
 * @property {Point} gantry Where the cord hangs from.
 * @property {Arm | null} arm
 * @property {number} slack
 * @property {{at: Point, radius: number}} head
 * @property {Point[][]} fingers
 * @property {number} volts
 * @property {string} display
 * @property {boolean} powered
 * @property {boolean} player Whether a simulated player is at the controls.
 * @property {{state: string, target: [number, number] | null, chance: number | null} | null} intent
 * @property {{closings: number, delivered: number, points: number}} counts
 * @typedef {object} World
 * @property {{size: Point, chute: number, chute_width: number, lip: number, layout: string}} cabinet
 * @property {Claw} [other]
 * @property {Prize[]} prizes
 * @property {boolean} moving
 * @property {{at: Point, force: Point, claw: boolean}[]} [contacts]
 * @property {{grid: Point[], best: Drop}} [scores]
 * @typedef {Claw & World} Frame
 * @typedef {Record<string, string | undefined>} States The name of each state of a simulated player, in the page's language.
 * @typedef {(point: Point) => Point} View From the cabinet to x and y on the canvas, and pixels a millimetre there.
 */

const HUES = [345, 35, 200, 150, 275, 55];
/** The style sheet has the same colours for the scores. */
const COLOURS = { alone: "#e4e9f2", first: "#7fd4ff", second: "#ff9f6b" };
const MILLIMETRES_A_NEWTON = 22;
/** An arm's elbow rises about this far above its shoulder. */
const ELBOW_ROOM = 450;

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
  if (prize.rods.length > 0) {
    // All the outlines go first, so that the parts look like one body.
    for (const [lightness, inset] of /** @type {[number, number][]} */ ([[32, 0], [62, 5]])) {
      for (const [from, to, radius] of prize.rods) {
        rod(pen, view, [place(prize, from), place(prize, to)], `hsl(${hue} 65% ${lightness}%)`, 2 * radius - inset);
      }
    }
    return;
  }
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

/** Each claw with its colour. @type {(frame: Frame) => [Claw, string][]} */
const clawsOf = (frame) => (frame.other ? [[frame, COLOURS.first], [frame.other, COLOURS.second]] : [[frame, COLOURS.alone]]);

/**
 * The corners of each chute: the one at the glass, the one in the open, and the two between them.
 * @type {(cabinet: Frame["cabinet"]) => [Point, Point, Point, Point][]}
 */
function chutesOf({ size: [x, , z], chute, chute_width: width, layout }) {
  /** @type {[Point, Point, Point, Point]} */
  const first = [[0, 0, 0], [width, 0, chute], [width, 0, 0], [0, 0, chute]];
  const opposite = /** @type {typeof first} */ (first.map((corner) => add([x, 0, z], corner, -1)));
  return layout === "versus" ? [first, opposite] : [first];
}

/** @type {(pen: CanvasRenderingContext2D, view: View, claw: Claw, colour: string, width: number) => void} */
function drawCarrier(pen, view, { gantry, arm }, colour, width) {
  if (arm) {
    trace(pen, view, [...arm.joints, gantry], `${colour}b0`, 26);
    for (const joint of [...arm.joints, gantry]) rod(pen, view, [joint], "#8792ad", 34);
    return;
  }
  trace(pen, view, [[0, gantry[1], gantry[2]], [width, gantry[1], gantry[2]]], "#8792adb0", 8);
  rod(pen, view, [add(gantry, [-14, 0, 0]), add(gantry, [14, 0, 0])], `${colour}b0`, 20);
}

/** @type {(pen: CanvasRenderingContext2D, view: View, frame: Frame, depth: (point: Point) => number) => void} */
function drawCabinet(pen, view, frame, depth) {
  const { size: [x, y, z], lip } = frame.cabinet;
  trace(pen, view, [[0, 0, z], [x, 0, z], [x, y, z], [0, y, z]], "#1d2540");
  for (const side of [0, x]) trace(pen, view, [[side, 0, 0], [side, 0, z], [side, y, z], [side, y, 0]], "#182036");
  trace(pen, view, [[0, 0, 0], [x, 0, 0], [x, 0, z], [0, 0, z]], "#343f63");

  /** The parts that can hide each other, each with its place. @type {[Point, () => void][]} */
  const parts = frame.prizes.map((prize, index) => [
    prize.at,
    () => prize.at[1] > -60 && drawPrize(pen, view, prize, HUES[index % HUES.length] ?? 0),
  ]);
  for (const [atGlass, inTheOpen, left, right] of chutesOf(frame.cabinet)) {
    trace(pen, view, [atGlass, left, inTheOpen, right], "#05070d");
    for (const end of [left, right]) {
      const fence = [end, inTheOpen, add(inTheOpen, [0, lip, 0]), add(end, [0, lip, 0])];
      parts.push([[inTheOpen[0], lip / 2, (end[2] + inTheOpen[2]) / 2], () => trace(pen, view, fence, "#9fd8ff38")]);
    }
  }
  for (const [{ gantry, head, fingers, slack, volts }, colour] of clawsOf(frame)) {
    trace(pen, view, [gantry, [gantry[0], 0, gantry[2]]], "#ffffff30", 2);
    for (const finger of fingers) {
      parts.push([finger[2] ?? head.at, () => trace(pen, view, finger, colour, 0.32 * head.radius)]);
    }
    const top = add(head.at, [0, head.radius / 2, 0]);
    const sag = add(add(gantry, add(top, gantry, -1), 0.8), [slack, 0, 0]);
    parts.push([head.at, () => rod(pen, view, [top], volts > 0 ? "#ffc94d" : "#aab3c5", 2 * head.radius)]);
    trace(pen, view, [gantry, sag, top], "#c9d1e0", 3);
  }
  for (const [, draw] of parts.sort((a, b) => depth(b[0]) - depth(a[0]))) draw();
  for (const [claw, colour] of clawsOf(frame)) drawCarrier(pen, view, claw, colour, x);
}

/** Writes beside a point, and keeps the text inside the canvas. @type {(pen: CanvasRenderingContext2D, at: Point, text: string, colour: string) => void} */
function label(pen, [x, y], text, colour) {
  // The text is as large on a phone as on a desk, although the canvas is scaled.
  const size = (13 * pen.canvas.width) / Math.max(pen.canvas.clientWidth, 300);
  pen.font = `600 ${size}px system-ui, sans-serif`;
  const [left, base] = [Math.min(x + 18, pen.canvas.width - pen.measureText(text).width - 4), Math.max(y - 12, size)];
  [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = ["#0e1322", colour, 5];
  pen.strokeText(text, left, base);
  pen.fillText(text, left, base);
}

/** Marks an arm's shoulder and elbow, with the angles of its base, shoulder and elbow. @type {(pen: CanvasRenderingContext2D, view: View, arm: Arm) => void} */
function drawJoints(pen, view, { joints, angles }) {
  // The elbow bends down, so its angle is negative. People measure the bend.
  const [base, shoulder, elbow] = angles.map((radians, joint) => (joint === 2 ? -radians : radians)).map((radians) => `${Math.round((radians * 180) / Math.PI)}°`);
  joints.forEach((joint, index) => {
    rod(pen, view, [joint], "#ffffff", 14);
    label(pen, view(joint), index === 0 ? `↻${base} ↑${shoulder}` : `${elbow}`, "#ffffff");
  });
}

/** Draws a line from a simulated player's claw to their target, with their state. @type {(pen: CanvasRenderingContext2D, view: View, claw: Claw, colour: string, states: States) => void} */
function drawIntent(pen, view, { gantry, intent }, colour, states) {
  if (!intent) return;
  if (intent.target && intent.state !== "return") {
    /** @type {Point} */
    const target = [intent.target[0], 0, intent.target[1]];
    trace(pen, view, [gantry, target], colour, 3);
    rod(pen, view, [target], `${colour}70`, 70);
  }
  const chance = intent.chance === null ? "" : ` ${Math.round(100 * intent.chance)}%`;
  label(pen, view(gantry), `${states[intent.state]}${chance}`, colour);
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

/** @type {(canvas: HTMLCanvasElement, frame: Frame, states: States) => void} */
export function draw(canvas, frame, states) {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const [x, y, z] = frame.cabinet.size;
  const split = canvas.width * 0.56;
  pen.lineCap = pen.lineJoin = "round";
  pen.fillStyle = "#0e1322";
  pen.fillRect(0, 0, canvas.width, canvas.height);

  const top = frame.arm ? y + ELBOW_ROOM : y;
  const near = 0.92 * Math.min(split / x, canvas.height / top);
  /** @type {View} */
  const front = (point) => {
    const scale = (near * 2 * z) / (2 * z + point[2]);
    const eye = canvas.height / 2 - (0.8 * y - top / 2) * near;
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
    for (const [claw, colour] of clawsOf(frame)) {
      if (claw.arm) drawJoints(pen, front, claw.arm);
      drawIntent(pen, above, claw, colour, states);
    }
  }
}
