"use strict";
// The tutorial's interactive figure. Its numbers come from ap.js.

function startFigure(root) {
  const [WIDTH, HEIGHT] = [184, 114];
  const REACH = 3; // how near the pointer must be to an outline, in the picture's units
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
        <rect/><circle r="2"/><text class="nohighlight">${one.name}</text></g>`)}</svg>
    <svg class="curve" viewBox="-22 -6 172 122" role="img" aria-label="Precision against recall"></svg>
    <form>
      ${each(detections, (one) => slider(one.name, `${one.name} score`, one.score, 0, 1))}
      ${slider("threshold", "IoU threshold", 0.5, 0.05, 1)}
      <label><input type="checkbox" name="plusOne"> add 1 to each side, as VOC does</label>
      <label><input type="checkbox" name="free"> match as COCO does</label>
      <label>recall levels <select name="levels"><option value="11-point">11
        <option value="101-point">101<option value="all-point">none</select></label>
      <button type="button">Reset</button>
    </form>
    <div><p class="aps" aria-live="polite"></p><table></table></div>`;
  const part = (selector) => root.querySelector(selector);
  const form = part("form").elements;
  const group = (one) => part(`[data-name="${one.name}"]`);
  const set = (element, values) =>
    Object.entries(values).forEach(([name, value]) => element.setAttribute(name, value));

  // An object's name is at its centre, and a detection's is just outside, above or below in turn.
  function namePlace(one) {
    const [x1, y1, x2, y2] = one.box;
    if (truths.includes(one)) return [(x1 + x2) / 2, (y1 + y2) / 2];
    return [x1 + 4, detections.indexOf(one) % 2 ? y1 - 4.5 : y2 + 6.5];
  }

  function drawBox(one, kind) {
    const [x1, y1, x2, y2] = one.box;
    const [rect, corner, text] = group(one).children;
    group(one).classList.remove("hit", "miss");
    group(one).classList.add(kind);
    set(rect, { x: x1, y: y1, width: x2 - x1, height: y2 - y1 });
    set(corner, { cx: x2, cy: y2 });
    const [x, y] = namePlace(one);
    set(text, { x: x - 4, y: y + 2.5 });
  }

  function drawCurve(ranks, levels) {
    const [x, y] = [(recall) => 140 * recall, (precision) => 95 * (1 - precision)];
    const label = (at, text) => `<text class="nohighlight" ${at}>${text}</text>`;
    part(".curve").innerHTML = `
      <path class="area" d="M0 95${each(ranks, (r) => `V${y(r.envelope)}H${x(r.recall)}`)}V95Z"/>
      <path class="levels" d="${each(levels, (l) => `M${x(l.recall)} 95V${y(l.precision)}`)}"/>
      <path class="axes" d="M0 0V95H140"/>
      ${each(levels, (l) => `<circle class="level" r="${levels.length > 11 ? 0.6 : 1.3}"
        cx="${x(l.recall)}" cy="${y(l.precision)}"/>`)}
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
    const { ranks, levels, ap } = scoreClass(truths, detections, {
      threshold: form.threshold.valueAsNumber,
      plusOne: form.plusOne.checked,
      matching: form.free.checked ? "free" : "best",
    });
    truths.forEach((one) => drawBox(one, "truth"));
    ranks.forEach((rank) => drawBox(rank.detection, rank.truth ? "hit" : "miss"));
    drawCurve(ranks, levels[form.levels.value]);
    part(".aps").innerHTML = each(Object.entries(ap), ([name, value]) =>
      `<span>${name} <b>${value.toFixed(3)}</b></span>`);
    part("table").innerHTML = `<tr><th><th>is<th>IoU<th>matches<th>precision<th>recall` + each(ranks, (r) =>
      `<tr class="${r.truth ? "hit" : "miss"}"><th>${r.detection.name}
      <td>${r.truth ? "TP" : "FP"}<td>${r.iou.toFixed(3)}
      <td>${r.truth?.name ?? "-"}<td>${r.precision.toFixed(2)}<td>${r.recall.toFixed(2)}`);
  }

  // Moves a box from where it was, or only its far corner, and keeps it in the picture.
  function move(one, [x1, y1, x2, y2], dx, dy, resize) {
    dx = Math.min(Math.max(Math.round(dx), resize ? x1 + 4 - x2 : -x1), WIDTH - x2);
    dy = Math.min(Math.max(Math.round(dy), resize ? y1 + 4 - y2 : -y1), HEIGHT - y2);
    one.box = resize ? [x1, y1, x2 + dx, y2 + dy] : [x1 + dx, y1 + dy, x2 + dx, y2 + dy];
    draw();
  }

  // Boxes overlap, so the pointer holds the one whose outline, centre or name is nearest to it.
  function nearest([x, y]) {
    const from = ([u, v]) => Math.hypot(x - u, y - v);
    const cornered = boxes.filter((one) => from(one.box.slice(2)) < REACH);
    const closest = (among, distance) => among.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    if (cornered.length) return { one: closest(cornered, (one) => from(one.box.slice(2))), resize: true };
    const outside = ([x1, y1, x2, y2]) => Math.max(x1 - x, x - x2, y1 - y, y - y2);
    const reached = boxes.filter((one) => outside(one.box) < REACH || from(namePlace(one)) < 2 * REACH);
    const distance = (one) => {
      const [x1, y1, x2, y2] = one.box;
      return Math.min(Math.abs(outside(one.box)), from([(x1 + x2) / 2, (y1 + y2) / 2]), from(namePlace(one)));
    };
    return reached.length ? { one: closest(reached, distance), resize: false } : null;
  }

  const picture = part(".boxes");
  const pointed = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    return [x, y];
  };
  let drag = null;
  picture.onpointerdown = (event) => {
    const held = nearest(pointed(event));
    if (!held) return;
    drag = { ...held, box: held.one.box, start: pointed(event) };
    picture.setPointerCapture(event.pointerId);
    event.preventDefault(); // or the topmost box would take the focus
    group(held.one).focus({ preventScroll: true });
  };
  picture.onpointermove = (event) => {
    const [x, y] = pointed(event);
    if (drag) move(drag.one, drag.box, x - drag.start[0], y - drag.start[1], drag.resize);
    const held = drag ?? nearest([x, y]);
    boxes.forEach((one) => group(one).classList.toggle("grabbed", one === held?.one));
    picture.style.cursor = !held ? "" : held.resize ? "nwse-resize" : "move";
  };
  picture.onlostpointercapture = () => (drag = null);

  for (const one of boxes) {
    group(one).onkeydown = (event) => {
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
