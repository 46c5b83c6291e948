"use strict";
// The tutorial's interactive figure. Its numbers come from ap.js.

function startFigure(root) {
  const [WIDTH, HEIGHT] = [184, 114];
  const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  const boxes = Object.entries(JSON.parse(root.dataset.scene)).map(([name, one]) => ({ name, ...one }));
  const truths = boxes.filter((one) => !("score" in one));
  const detections = boxes.filter((one) => "score" in one);
  const each = (items, write) => items.map(write).join("");
  const slider = (name, label, value, min, max) => `<label>${label}
    <input type="range" name="${name}" min="${min}" max="${max}" step="0.05" value="${value}">
    <output></output></label>`;

  root.innerHTML = `
    <svg class="boxes" viewBox="0 0 ${WIDTH} ${HEIGHT}">${each(boxes, (one) => `
      <g data-name="${one.name}" tabindex="0" aria-label="${one.name}">
        <rect/><circle r="3"/><text class="nohighlight">${one.name}</text></g>`)}</svg>
    <svg class="curve" viewBox="-22 -6 172 122" role="img" aria-label="Precision against recall"></svg>
    <form>
      ${each(detections, (one) => slider(one.name, `${one.name} score`, one.score, 0, 1))}
      ${slider("threshold", "IoU threshold", 0.5, 0.05, 1)}
      <label><input type="checkbox" name="plusOne"> the +1</label>
      <label><input type="checkbox" name="free"> COCO's matching</label>
      <button type="button">Reset</button>
    </form>
    <div><p class="aps" aria-live="polite"></p><table></table></div>`;
  const part = (selector) => root.querySelector(selector);
  const form = part("form").elements;
  const group = (one) => part(`[data-name="${one.name}"]`);
  const set = (element, values) =>
    Object.entries(values).forEach(([name, value]) => element.setAttribute(name, value));

  function drawBox(one, kind) {
    const [x1, y1, x2, y2] = one.box;
    const [rect, corner, text] = group(one).children;
    set(group(one), { class: kind });
    set(rect, { x: x1, y: y1, width: x2 - x1, height: y2 - y1 });
    set(corner, { cx: x2, cy: y2 });
    set(text, kind === "truth" ? { x: (x1 + x2) / 2 - 4, y: (y1 + y2) / 2 + 2.5 }
      : { x: x1, y: detections.indexOf(one) % 2 ? y1 - 2 : y2 + 9 });
  }

  function drawCurve(ranks) {
    const [x, y] = [(recall) => 140 * recall, (precision) => 95 * (1 - precision)];
    const label = (at, text) => `<text class="nohighlight" ${at}>${text}</text>`;
    part(".curve").innerHTML = `
      <path class="area" d="M0 95${each(ranks, (r) => `V${y(r.envelope)}H${x(r.recall)}`)}V95Z"/>
      <path class="axes" d="M0 0V95H140"/>
      ${each(ranks, (r) => `<circle class="${r.truth ? "hit" : "miss"}" r="2.5"
        cx="${x(r.recall)}" cy="${y(r.precision)}"/>`)}
      ${label('x="-7" y="104"', 0)}${label('x="140" y="104"', 1)}${label('x="-7" y="3"', 1)}
      ${label('x="70" y="108"', "recall")}${label('transform="rotate(-90)" x="-48" y="-8"', "precision")}`;
  }

  function draw() {
    detections.forEach((one) => (one.score = form[one.name].valueAsNumber));
    root.querySelectorAll("output").forEach((output) => {
      output.value = output.previousElementSibling.valueAsNumber.toFixed(2);
    });
    const { ranks, ap } = scoreClass(truths, detections, {
      threshold: form.threshold.valueAsNumber,
      plusOne: form.plusOne.checked,
      matching: form.free.checked ? "free" : "best",
    });
    truths.forEach((one) => drawBox(one, "truth"));
    ranks.forEach((rank) => drawBox(rank.detection, rank.truth ? "hit" : "miss"));
    drawCurve(ranks);
    part(".aps").innerHTML = each(Object.entries(ap), ([name, value]) =>
      `<span>${name} <b>${value.toFixed(3)}</b></span>`);
    part("table").innerHTML = `<tr><th><th>IoU<th>takes<th>precision<th>recall` + each(ranks, (r) =>
      `<tr class="${r.truth ? "hit" : "miss"}"><th>${r.detection.name}<td>${r.iou.toFixed(3)}
      <td>${r.truth?.name ?? "nothing"}<td>${r.precision.toFixed(2)}<td>${r.recall.toFixed(2)}`);
  }

  // Moves a box from where it was, or only its far corner, and keeps it in the picture.
  function move(one, [x1, y1, x2, y2], dx, dy, resize) {
    dx = Math.min(Math.max(Math.round(dx), resize ? x1 + 4 - x2 : -x1), WIDTH - x2);
    dy = Math.min(Math.max(Math.round(dy), resize ? y1 + 4 - y2 : -y1), HEIGHT - y2);
    one.box = resize ? [x1, y1, x2 + dx, y2 + dy] : [x1 + dx, y1 + dy, x2 + dx, y2 + dy];
    draw();
  }

  for (const one of boxes) {
    const element = group(one);
    element.onpointerdown = (down) => {
      const [from, scale] = [one.box, part(".boxes").getScreenCTM().a];
      const resize = down.target.tagName === "circle";
      element.setPointerCapture(down.pointerId);
      element.onpointermove = (now) =>
        move(one, from, (now.clientX - down.clientX) / scale, (now.clientY - down.clientY) / scale, resize);
    };
    element.onlostpointercapture = () => (element.onpointermove = null);
    element.onkeydown = (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      event.stopPropagation();
      move(one, one.box, ...ARROWS[event.key], event.shiftKey);
    };
  }
  part("form").oninput = draw;
  part("button").onclick = () => startFigure(root);
  draw();
}

document.addEventListener("DOMContentLoaded", () => document.querySelectorAll("#try").forEach(startFigure));
