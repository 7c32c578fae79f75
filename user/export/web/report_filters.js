// SPDX-License-Identifier: GPL-2.0-or-later
// Narrowing the profile: by time in the strip of activity, and by process or thread.
/* global amount, byId, clearCanvas, element, keepingFocus, themeColour */
/* exported Strip, ThreadPicker */
"use strict";

const AXIS_HEIGHT = 15;
const TICK_SPACING = 90;
const ROWS_SHOWN = 200; // of processes, and of the threads of each
const DAY = 86400;
const CLOCK_TICKS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200];

function clockText(seconds) {
  const [date, time] = new Date(Math.round(seconds) * 1e3).toISOString().split(/[T.]/);
  return { date, time };
}

class Strip {
  // onRange gets the first bucket and the one after the last, or null; and whether a key did it.
  constructor(profile, onRange) {
    Object.assign(this, { profile, onRange, count: profile.data.buckets, anchor: null });
    this.canvas = byId("activity");
    byId("strip").hidden = this.count < 2;
    byId("all-time").addEventListener("click", () => onRange(null));
    this.canvas.addEventListener("pointerdown", (event) => {
      if (event.button || event.ctrlKey) return;
      this.anchor = { bucket: this.bucketAt(event), x: event.clientX };
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (this.anchor) this.paint(this.draggedTo(event));
    });
    this.canvas.addEventListener("pointerup", (event) => {
      if (this.anchor) onRange(this.draggedTo(event));
      this.anchor = null;
    });
    this.canvas.addEventListener("pointercancel", () => {
      this.anchor = null;
      this.show();
    });
  }

  bucketAt({ clientX }) {
    const { left, width } = this.canvas.getBoundingClientRect();
    const bucket = Math.floor(((clientX - left) / width) * this.count);
    return Math.min(Math.max(bucket, 0), this.count - 1);
  }

  // A mere click selects everything.
  draggedTo(event) {
    const ends = [this.anchor.bucket, this.bucketAt(event)];
    if (Math.abs(event.clientX - this.anchor.x) < 3) return null;
    return [Math.min(...ends), Math.max(...ends) + 1];
  }

  onKey({ key, shiftKey }) {
    const step = Math.ceil(this.count / 50) * { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return false;
    const [first, end] = this.profile.range ?? [0, 0];
    const move = Math.min(Math.max(step, -first), this.count - end);
    let range = [first + move, end + move];
    if (!end) range = [0, Math.ceil(this.count / 10)];
    else if (shiftKey) range = [first, Math.min(Math.max(end + step, first + 1), this.count)];
    this.onRange(range, true);
    return true;
  }

  describe(range) {
    const { profile } = this;
    if (profile.data.clock) {
      const [from, to] = range.map((at) => clockText(this.clockAt(profile.timeOf(at))));
      return `${from.date} ${from.time} to ${to.date === from.date ? "" : `${to.date} `}${to.time}`;
    }
    const finding = range === profile.range && profile.finding;
    const ends = finding ? [finding.start, finding.end] : range.map((at) => profile.timeOf(at));
    const least = finding ? (ends[1] - ends[0]) / 10 || 1 : profile.data.bucketLength;
    return ends.map((time) => amount("nanoseconds", time, least)).join(" to ");
  }

  show() {
    byId("all-time").hidden = !this.profile.range;
    if (this.count < 2) return;
    this.activity = this.profile.activity();
    this.paint(this.profile.range);
  }

  paint(range) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = clearCanvas(this.canvas, width, height);
    const [step, floor] = [width / this.count, height - AXIS_HEIGHT];
    const scale = (floor - AXIS_HEIGHT) / (Math.max(...this.activity.all) || 1);
    const [first, end] = range ?? [0, this.count];
    context.fillStyle = themeColour("tint");
    if (range) context.fillRect(first * step, 0, (end - first) * step, height);
    for (const [weights, colour] of [
      [this.activity.all, range ? "accent" : "bars"],
      [this.activity.matched, "match"],
    ]) {
      context.fillStyle = themeColour(colour);
      weights.forEach((weight, i) => {
        context.globalAlpha = i >= first && i < end ? 1 : 0.25;
        context.fillRect(i * step, floor, step - (step > 4 ? 1 : 0), -weight * scale);
      });
    }
    context.globalAlpha = 1;
    this.paintAxis(context, width, floor);
    context.fillStyle = themeColour("ink");
    context.textAlign = "right";
    context.fillText(range ? this.describe(range) : "Drag to select", width - 6, 11);
  }

  // What the local clock showed, in seconds since it showed 1970.
  clockAt(time) {
    const { clock, bucketLength } = this.profile.data;
    const edge = Math.min(Math.floor((time + 5e8) / bucketLength), this.count);
    return clock.startMs / 1e3 + time / 1e9 + clock.offsets[edge];
  }

  // These two give pairs of a time and its label, at least so far apart.
  elapsedTicks(least, end) {
    const power = 10 ** Math.floor(Math.log10(least));
    const tick = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least);
    const ticks = [];
    for (let time = Math.ceil(this.profile.data.origin / tick) * tick; time < end; time += tick)
      ticks.push([time, amount("nanoseconds", time, tick)]);
    return ticks;
  }

  clockTicks(least, end) {
    const tick =
      CLOCK_TICKS.find((size) => size * 1e9 >= least) ?? Math.ceil(least / 1e9 / DAY) * DAY;
    const ticks = [];
    for (let time = 0; time < end; time += tick * 0.5e9) {
      const now = this.clockAt(time);
      const round = Math.ceil((now - 0.02) / tick) * tick;
      time += Math.max(round - now, 0) * 1e9;
      // Where the clocks change on the way, that reading is elsewhere.
      if (time >= end || Math.abs(this.clockAt(time) - round) > 1) continue;
      const text = clockText(round);
      ticks.push([time, round % DAY ? text.time.slice(0, tick < 60 ? 8 : 5) : text.date]);
    }
    return ticks;
  }

  paintAxis(context, width, floor) {
    const { origin, duration, clock } = this.profile.data;
    const least = (duration * TICK_SPACING) / width;
    const end = origin + duration - least * 0.6;
    context.fillStyle = themeColour("faint");
    context.font = "10px system-ui, sans-serif";
    const ticks = clock ? this.clockTicks(least, end) : this.elapsedTicks(least, end);
    for (const [time, label] of ticks) {
      const x = Math.round(((time - origin) / duration) * width);
      context.fillRect(x, floor, 1, AXIS_HEIGHT);
      context.fillText(label, x + 4, floor + 11);
    }
  }
}

// It lists every thread, whatever the time and the view, so that none is ticked out of sight.
class ThreadPicker {
  // onPick gets a list of thread ids, or null for all.
  constructor(profile, onPick) {
    Object.assign(this, { profile, onPick, picker: byId("picker") });
    this.threads = profile.threads.slice(profile.hasIdle ? 0 : 1);
    this.picker.hidden = profile.threads.length < 2;
    this.picker.addEventListener("toggle", () => {
      this.show();
      if (this.picker.open) this.picker.lastElementChild.scrollIntoView({ block: "nearest" });
    });
    byId("thread-filter").addEventListener("input", () => this.show());
    byId("all-threads").addEventListener("click", () => onPick(null));
    byId("only-listed").addEventListener("click", () => {
      if (this.listed.length) onPick(this.listed.map(({ id }) => id));
    });
    document.addEventListener("pointerdown", ({ target }) => {
      if (!this.picker.contains(target)) this.picker.open = false;
    });
  }

  show() {
    const real = this.threads.filter(({ id }) => id);
    const count = (threads) => amount("count", this.groupBy("tid", threads).length);
    const picked = () => count(real.filter(({ id }) => this.profile.hasThread(id)));
    byId("picked").textContent = this.profile.picked
      ? `${picked()} of ${count(real)} thread${count(real) === "1" ? "" : "s"}`
      : "All threads";
    if (!this.picker.open) return;
    const rows = this.firstRows(this.processes(), (one) => this.rowsOf(one));
    keepingFocus(this.picker, () => byId("threads").replaceChildren(...rows));
  }

  close() {
    if (this.picker.contains(document.activeElement)) byId("picked").focus();
    this.picker.open = false;
  }

  // Up and down go from one tick box to the next. Gives whether the key was used.
  onKey({ key, target }) {
    const stops = [...this.picker.querySelectorAll("summary, input")];
    const step = { ArrowUp: -1, ArrowDown: 1 }[key];
    if (!step) return false;
    this.picker.open = true;
    stops[stops.indexOf(target.closest(".row")?.querySelector("input") ?? target) + step]?.focus();
    return true;
  }

  // Lists of entries, the heaviest first.
  processes() {
    const query = byId("thread-filter").value.toLowerCase();
    const text = ({ name, process, pid, tid }) => `${name} ${process} ${pid} ${tid}`.toLowerCase();
    this.weights = this.profile.threadWeights();
    this.whole = this.weightOf(this.threads) || 1;
    this.listed = this.threads.filter((one) => text(one).includes(query));
    this.listed.sort((a, b) => this.weights[b.id] - this.weights[a.id]);
    return this.groupBy("pid", this.listed).sort((a, b) => this.weightOf(b) - this.weightOf(a));
  }

  // A thread has one entry for each name that it had.
  groupBy(field, entries) {
    const groups = new Map();
    for (const entry of entries) {
      const key = entry[field] || entry.name;
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(entry);
    }
    return [...groups.values()];
  }

  weightOf(threads) {
    return threads.reduce((sum, { id }) => sum + this.weights[id], 0);
  }

  firstRows(groups, rowsOf) {
    const more = `${amount("count", groups.length - ROWS_SHOWN)} more: type to find them`;
    const rest = groups.length > ROWS_SHOWN ? [element("p", { className: "faint" }, more)] : [];
    return [...groups.slice(0, ROWS_SHOWN).flatMap(rowsOf), ...rest];
  }

  rowsOf(entries) {
    // A child's first name is its parent's.
    const latest = (some) => some.reduce((a, b) => (b.id > a.id ? b : a));
    const { process, name, pid, tid } = latest(entries);
    const head = this.row("process", process || name || "Idle, or no thread", pid, entries);
    const threads = this.groupBy("tid", entries);
    if (threads.length === 1 && tid === pid) return [head];
    const row = (one) => this.row("thread", latest(one).name, one[0].tid, one);
    return [head, ...this.firstRows(threads, row)];
  }

  row(kind, title, number, threads) {
    const ids = threads.map(({ id }) => id);
    const count = ids.filter((id) => this.profile.hasThread(id)).length;
    const box = element("input", { type: "checkbox", checked: count === ids.length });
    box.indeterminate = count > 0 && !box.checked;
    box.addEventListener("change", () => {
      const picked = new Set(this.profile.picked ?? this.threads.map(({ id }) => id));
      for (const id of ids) picked[box.checked ? "add" : "delete"](id);
      this.onPick(picked.size === this.threads.length ? null : [...picked]);
    });
    const faint = element("span", { className: "faint" }, number ? ` ${number}` : "");
    const weight = this.weightOf(threads);
    const share = this.profile.finding && !weight ? null : weight / this.whole;
    return element(
      "div",
      { className: `row ${kind}` },
      element("label", { className: "clip" }, box, ` ${title}`, faint),
      element("button", { className: "plain", onclick: () => this.onPick(ids) }, "only"),
      element("span", { className: "share" }, amount("share", share)),
    );
  }
}
