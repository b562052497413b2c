// docs/specification.md in BigInt. This is a second implementation on purpose: it shows that the
// page is enough to match the bits. It takes its constants from the page itself.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import test from "node:test";

const readDocument = (name) => readFileSync(`${import.meta.dirname}/../docs/${name}`, "utf8");
const page = readDocument("specification.md");
const constants = Object.fromEntries(
  [...page.matchAll(/^([A-Z_]+) += ([-\d ]+)$/gm)].map(([, name, list]) => [
    name,
    list.split(" ").map(BigInt),
  ]),
);

const ONE = 1n << 30n;
const HALF = 1n << 29n;
const TICKS_PER_FRAME = 1n << 24n;

const abs = (x) => (x < 0n ? -x : x);
const max = (a, b) => (a > b ? a : b);
const sum = (list) => list.reduce((a, b) => a + b);
const bitLength = (x) => (x === 0n ? 0n : BigInt(x.toString(2).length));
const floorDivide = (a, b) => a / b - (a % b < 0n ? 1n : 0n);
const roundShift = (x, n) => (x + (1n << (n - 1n))) >> n;
const mul = (a, b) => roundShift(a * b, 30n);
const div = (a, b) => floorDivide((a << 30n) + (b >> 1n), b);
const evaluatePolynomial = (c, x) => c.reduceRight((total, next) => ((total * x) >> 30n) + next);

function isqrt(square) {
  let root = 0n;
  for (let bit = 1n << 31n; bit > 0n; bit >>= 1n) {
    if ((root + bit) ** 2n <= square) root += bit;
  }
  return root;
}

function fromFloat32(text) {
  const scaled = Math.fround(Number(text)) * 2 ** 30;
  const nearest = Math.round(scaled);
  return BigInt(nearest - scaled === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest);
}

function sinCos(angle) {
  const quadrant = roundShift(angle, 30n);
  const x = angle - (quadrant << 30n);
  const s = mul(x, evaluatePolynomial(constants.SINE, (x * x) >> 30n));
  const c = evaluatePolynomial(constants.COSINE, (x * x) >> 30n);
  return [[s, c], [c, -s], [-s, -c], [-c, s]][quadrant & 3n];
}

function atan2(y, x) {
  const isSteep = abs(y) > abs(x);
  const [small, large] = isSteep ? [abs(x), abs(y)] : [abs(y), abs(x)];
  const isReduced = small > mul(large, constants.TAN_EIGHTH_PI[0]);
  const tangent = isReduced ? div(small - large, large + small) : div(small, max(large, 1n));
  const series = evaluatePolynomial(constants.ARCTANGENT, tangent ** 2n >> 30n);
  let angle = (isReduced ? HALF : 0n) + mul(tangent, series);
  if (isSteep) angle = ONE - angle;
  if (x < 0n) angle = 2n * ONE - angle;
  return y < 0n ? -angle : angle;
}

function normaliseWithLength(v) {
  if (v.every((x) => x === 0n)) return [v, 0n];
  const headroom = 61n - bitLength(v.map(abs).reduce(max));
  const scaled = v.map((x) => (x << headroom) >> 31n);
  const length = isqrt(sum(scaled.map((x) => x * x)));
  const reciprocal = (1n << 61n) / length;
  return [scaled.map((x) => roundShift(x * reciprocal, 31n)), (length << 31n) >> headroom];
}

function normaliseQuaternion(q) {
  const [unit, length] = normaliseWithLength(q);
  return length === 0n ? [0n, ONE, 0n, 0n] : unit;
}

const dot = (a, b) => roundShift(sum(a.map((x, i) => x * b[i])), 30n);
const lerp = (a, b, t) => a.map((x, i) => x + mul(b[i] - x, t));
const conjugate = ([w, x, y, z]) => [w, -x, -y, -z];
const multiplyExact = ([aw, ax, ay, az], [bw, bx, by, bz]) => [
  aw * bw - ax * bx - ay * by - az * bz,
  aw * bx + ax * bw + ay * bz - az * by,
  aw * by - ax * bz + ay * bw + az * bx,
  aw * bz + ax * by - ay * bx + az * bw,
];

function slerp(start, end, t) {
  const [cosine, ...vectorPart] = multiplyExact(conjugate(start), end);
  const [axis, sine] = normaliseWithLength(vectorPart);
  const rotationAxis = sine === 0n ? [0n, ONE, 0n] : axis;
  const tangent = multiplyExact(start, [0n, ...rotationAxis]).map((x) => roundShift(x, 30n));
  const [s, c] = sinCos(mul(atan2(roundShift(sine, 30n), roundShift(cosine, 30n)), t));
  return start.map((x, i) => roundShift(x * c + tangent[i] * s, 30n));
}

function evaluatePose({ method, timing, start, end, frames }, frame) {
  const [a, stored] = [start, end].map((text) => text.split(" ").map(fromFloat32));
  const isOpposed = dot(normaliseQuaternion(a), normaliseQuaternion(stored)) < -(1n << 16n);
  const b = isOpposed ? stored.map((x) => -x) : stored;
  const [elapsed, duration] = [BigInt(frame) * TICKS_PER_FRAME, BigInt(frames) * TICKS_PER_FRAME];
  if (elapsed === 0n || elapsed === duration) return normaliseQuaternion(elapsed === 0n ? a : b);
  const shift = max(bitLength(duration) - 32n, 0n);
  const t = div(elapsed >> shift, duration >> shift);
  if (method === "SLERP") return slerp(normaliseQuaternion(a), normaliseQuaternion(b), t);
  const ends = timing === "EVEN" ? [a, b].map(normaliseQuaternion) : [a, b];
  return normaliseQuaternion(lerp(...ends, t));
}

const sampleVector = (vector, frame) =>
  evaluatePose(vector, frame).map((x) => roundShift(x, 30n - BigInt(vector.precision.slice(1))));

function toLittleEndian(values, width) {
  const bytes = (x) => Array.from({ length: width }, (_, i) => Number((x >> BigInt(8 * i)) & 255n));
  return Buffer.from(values.flatMap(bytes));
}

const computeSha256 = (...parts) => hash("sha256", Buffer.concat(parts));

const [header, ...rows] = readDocument("golden-vectors.csv")
  .trim()
  .split("\n")
  .map((line) => line.split(","));
const vectors = rows.map((row) => Object.fromEntries(header.map((name, i) => [name, row[i]])));

for (const [name, group] of Map.groupBy(vectors, (vector) => vector.case)) {
  test(`golden vectors: ${name}`, () => {
    for (const vector of group) {
      const actual = sampleVector(vector, vector.frame).join(" ");
      assert.equal(actual, vector.result, JSON.stringify(vector));
    }
  });
}

test("the constants have the fingerprint on the page", () => {
  assert.ok(page.includes(computeSha256(toLittleEndian(Object.values(constants).flat(), 8))));
});

test("the 170 degree rotation has the digest on the page", () => {
  const frames = Array.from({ length: 33 }, (_, frame) => BigInt(frame));
  const samples = frames.map((frame) => sampleVector(vectors[0], frame));
  const times = toLittleEndian(frames.map((frame) => frame * TICKS_PER_FRAME), 8);
  const components = [0, 1, 2, 3].map((i) => toLittleEndian(samples.map((q) => q[i]), 4));
  assert.ok(page.includes(computeSha256(times, ...components, Buffer.alloc(frames.length))));
});
