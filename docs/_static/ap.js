"use strict";
// The numbers of the interactive figure: one class at one threshold, with no special truths.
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
    if (matching === "free") overlaps.reverse(); // of equal truths COCO takes the last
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
  const sampled = (steps) => {
    const levels = Array.from({ length: steps + 1 }, (_, i) => i * (1 / steps));
    const heights = levels.map((level) => ranks.find((rank) => rank.recall >= level)?.envelope ?? 0);
    return sum(heights) / levels.length;
  };
  const steps = ranks.map((rank, k) => (rank.recall - (ranks[k - 1]?.recall ?? 0)) * rank.envelope);
  return { ranks, ap: { "all-point": sum(steps), "11-point": sampled(10), "101-point": sampled(100) } };
}
