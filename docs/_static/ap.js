"use strict";
// The numbers of the interactive figure: one class at one threshold, with no crowd or difficult object.
// A box is [x1, y1, x2, y2]. The browser tests hold this to the conformance vectors.

function scoreClass(truths, detections, { threshold, plusOne, matching }) {
  const side = (length) => length + (plusOne ? 1 : 0);
  const area = (box) => side(box[2] - box[0]) * side(box[3] - box[1]);
  const iou = (a, b) => {
    const [width, height] = [0, 1].map((axis) =>
      Math.max(side(Math.min(a[axis + 2], b[axis + 2]) - Math.max(a[axis], b[axis])), 0));
    const union = area(a) + area(b) - width * height;
    return union ? (width * height) / union : 0;
  };

  const taken = new Set();
  const ranks = [...detections].sort((a, b) => b.score - a.score).map((detection, before) => {
    const overlaps = truths
      .filter((truth) => truth.image === detection.image)
      .map((truth) => ({ truth, iou: iou(detection.box, truth.box) }));
    if (matching === "free") overlaps.reverse(); // of equal overlaps COCO prefers the last
    overlaps.sort((a, b) => b.iou - a.iou);
    const tried = matching === "free" ? overlaps : overlaps.slice(0, 1);
    const match = tried.find((one) => one.iou >= threshold && !taken.has(one.truth));
    if (match) taken.add(match.truth);
    return {
      detection,
      truth: match?.truth,
      iou: (match ?? overlaps[0])?.iou ?? 0,
      precision: taken.size / (before + 1),
      recall: taken.size / truths.length,
    };
  });
  ranks.forEach((rank, k) => {
    rank.envelope = Math.max(...ranks.slice(k).map((later) => later.precision));
  });

  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const atLevels = (steps) => Array.from({ length: steps + 1 }, (_, i) => {
    const recall = i * (1 / steps);
    return { recall, precision: ranks.find((rank) => rank.recall >= recall)?.envelope ?? 0 };
  });
  const levels = { "all-point": [], "11-point": atLevels(10), "101-point": atLevels(100) };
  const mean = (points) => sum(points.map((point) => point.precision)) / points.length;
  const steps = ranks.map((rank, k) => (rank.recall - (ranks[k - 1]?.recall ?? 0)) * rank.envelope);
  const ap = {
    "all-point": sum(steps),
    "11-point": mean(levels["11-point"]),
    "101-point": mean(levels["101-point"]),
  };
  return { ranks, levels, ap };
}
