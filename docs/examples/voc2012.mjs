// The protocol voc2012, as a command for `refmap check`. Comments name the clauses.
import { createInterface } from "node:readline";

const THRESHOLD = 0.5;

// overlap.boxes: the evaluator holds corners, and forgets w and h.
const corners = ([x, y, w, h]) => [x, y, x + w, y + h];

// overlap.pixel-inclusive
const side = (distance) => distance + 1;

// overlap.area
const area = ([x1, y1, x2, y2]) => side(x2 - x1) * side(y2 - y1);

// overlap.intersection, overlap.iou
function iou(a, b) {
  const width = side(Math.min(a[2], b[2]) - Math.max(a[0], b[0]));
  const height = side(Math.min(a[3], b[3]) - Math.max(a[1], b[1]));
  const intersection = Math.max(width, 0) * Math.max(height, 0);
  const union = area(a) + area(b) - intersection;
  return union === 0 ? 0 : intersection / union;
}

// The detection's first candidate, or null if it has none (matching.candidates).
function bestTruth(detection, truths) {
  let best = null;
  let bestOverlap = -Infinity;
  for (const truth of truths) {
    if (truth.image_id !== detection.image_id) continue; // dataset.groups
    const overlap = iou(corners(detection.bbox), corners(truth.bbox));
    // matching.preference: of equal overlaps, the first in input order stays.
    if (overlap > bestOverlap) [best, bestOverlap] = [truth, overlap];
  }
  return bestOverlap >= THRESHOLD ? best : null; // matching.threshold
}

// In ranked order, true for each true positive and false for each false positive.
function match(detections, truths) {
  // ranking.order, ranking.ties: the sort is stable, so equal scores keep input order.
  const ranked = [...detections].sort((a, b) => b.score - a.score);
  const taken = new Set();
  const hits = [];
  for (const detection of ranked) {
    const truth = bestTruth(detection, truths);
    if (truth?.difficult) continue; // matching.difficult, matching.outcomes: absorbed
    const hit = truth !== null && !taken.has(truth); // matching.best
    if (hit) taken.add(truth);
    hits.push(hit);
  }
  return hits;
}

// The AP of one class, or null if it has no counted truth (evaluate.undefined).
function averagePrecision(detections, truths) {
  const counted = truths.filter((truth) => !truth.difficult).length;
  if (counted === 0) return null;

  // curve.counts, curve.precision-recall
  const precision = [];
  const recall = [];
  let truePositives = 0;
  for (const hit of match(detections, truths)) {
    if (hit) truePositives += 1;
    precision.push(truePositives / (precision.length + 1));
    recall.push(truePositives / counted);
  }

  // curve.envelope, average.all-point: both from the last rank back to the first.
  let envelope = 0;
  let sum = 0;
  for (let k = recall.length - 1; k >= 0; k--) {
    envelope = Math.max(envelope, precision[k]);
    sum += (recall[k] - (recall[k - 1] ?? 0)) * envelope;
  }
  return sum;
}

function evaluate({ truth, detections }) {
  const values = [];
  for (const { id } of truth.categories) {
    const inClass = (box) => box.category_id === id;
    const value = averagePrecision(detections.filter(inClass), truth.annotations.filter(inClass));
    if (value !== null) values.push(value);
  }
  // average.mean, evaluate.undefined: a mean over no classes is undefined.
  const mean = values.length ? values.reduce((a, b) => a + b) / values.length : null;
  return { AP: mean, AP50: mean }; // evaluate.metrics
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(evaluate(JSON.parse(line))));
}
